"""Runs on SQLite, or on the POSTGRES_URL that test/languages/python.test.ts gives."""

import json
import os
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import django
import pytest
from django import forms
from django.conf import settings
from django.core import serializers
from django.core.exceptions import ImproperlyConfigured
from django.db import IntegrityError, connection, models, transaction
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.state import ModelState, ProjectState
from django.test.utils import CaptureQueriesContext, override_settings

from ticketd.django import TicketdField, fill_ids
from ticketd.testing import FakeClient, FakeSequence

START = 10**12
url = urlsplit(os.environ.get("POSTGRES_URL", ""))
login = {"HOST": url.hostname, "PORT": url.port, "USER": url.username, "PASSWORD": url.password}
POSTGRES = {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], **login}
SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
settings.configure(DATABASES={"default": POSTGRES if url.scheme else SQLITE})
django.setup()
on_postgres = pytest.mark.skipif(not url.scheme, reason="needs POSTGRES_URL")


def model(name, base=models.Model, **fields):
    meta = type("Meta", (), {"app_label": "shop"})
    return type(name, (base,), {"__module__": __name__, "Meta": meta, **fields})


def shop_of(kind, key):
    text = models.TextField
    order = model(f"{kind}Order", id=key(), code=text(unique=True), note=text(default=""))
    owner = models.ForeignKey(order, models.CASCADE, related_name="lines")
    return SimpleNamespace(
        Order=order,
        Rush=model(f"{kind}Rush", order, hours=models.IntegerField(default=1)),
        Line=model(f"{kind}Line", id=key(), order=owner),
        Bare=model(f"{kind}Bare", id=key()),
    )


AUTO = shop_of("Auto", lambda: models.BigAutoField(primary_key=True))
OURS = shop_of("Our", lambda: TicketdField("orders", primary_key=True))
Case = model(
    "Case",
    id=TicketdField("orders", primary_key=True),
    ticket=TicketdField("tickets", prefetch=False),
    code=models.TextField(unique=True),
    note=models.TextField(default=""),
)


@pytest.fixture(autouse=True)
def fake():
    sequences = {"orders": FakeSequence(start=START), "tickets": FakeSequence("ordered")}
    with FakeClient(sequences) as client, override_settings(TICKETD_CLIENT=client):
        yield client


@contextmanager
def tables(*all):
    with connection.schema_editor() as schema:
        for one in all:
            schema.create_model(one)
    try:
        yield
    finally:
        with connection.schema_editor() as schema:
            for one in reversed(all):
                schema.delete_model(one)


def save_twice(shop):
    order = shop.Order(code="a", note="b")
    order.full_clean()
    yield order.pk
    order.save()
    order.save()
    yield order


def save_over_a_row(shop):
    order = shop.Order(pk=shop.Order.objects.create(code="a").pk, code="b")
    order.save()
    yield order


def save_with_a_free_key(shop):
    shop.Order(pk=500, code="a").save()
    yield shop.Order.objects.filter(pk=500).count()


def save_a_copy(shop):
    order = shop.Order.objects.create(code="a")
    order.pk, order.code = None, "b"
    order.save()
    yield order


def save_a_child(shop):
    rush = shop.Rush(code="a")
    rush.save()
    yield rush
    yield rush.id == rush.pk


def save_a_child_of_a_row(shop):
    rush = shop.Rush(pk=shop.Order.objects.create(code="a").pk, code="b")
    rush.save()
    yield rush


def save_only_a_key(shop):
    made = [shop.Bare.objects.create(), *shop.Bare.objects.bulk_create([shop.Bare(), shop.Bare()])]
    yield {one.pk for one in made} == set(shop.Bare.objects.values_list("pk", flat=True))


def fail_to_save(shop):
    shop.Order.objects.create(code="a")
    order = shop.Order(code="a")
    with pytest.raises(IntegrityError), transaction.atomic():
        order.save()
    yield order


def update_with_no_key(shop):
    with pytest.raises(ValueError, match="no primary key"):
        shop.Order(code="a").save(force_update=True)
    yield


def get_or_create(shop):
    yield from shop.Order.objects.get_or_create(code="a")
    yield from shop.Order.objects.update_or_create(code="a", defaults={"note": "b"})


def bulk_create(shop):
    orders = [shop.Order(code="a"), shop.Order(pk=500, code="b"), shop.Order(code="c")]
    lines = [shop.Line(order=order) for order in orders]
    yield from shop.Order.objects.bulk_create(orders)
    shop.Line.objects.bulk_create(lines)
    yield sorted(shop.Line.objects.values_list("order__code", flat=True))


def update_conflicts(shop):
    shop.Order.objects.create(code="a")
    orders = [shop.Order(code="a", note="new"), shop.Order(code="b")]
    upsert = {"update_conflicts": True, "unique_fields": ["code"], "update_fields": ["note"]}
    yield from shop.Order.objects.bulk_create(orders, **upsert)


def ignore_conflicts(shop):
    shop.Order.objects.create(code="a")
    orders = [shop.Order(code="a"), shop.Order(code="b")]
    yield from shop.Order.objects.bulk_create(orders, ignore_conflicts=True)


def load_a_fixture(shop):
    order = shop.Order(code="a")
    serializers.base.DeserializedObject(order).save()
    yield order
    yield list(json.loads(serializers.serialize("json", [order]))[0]["fields"])


def edit_in_a_formset(shop):
    order = shop.Order.objects.create(code="a")
    data = {"form-TOTAL_FORMS": 2, "form-INITIAL_FORMS": 1, "form-0-id": order.pk}
    formset = forms.modelformset_factory(shop.Order, fields="__all__")
    data |= {"form-0-code": "b", "form-0-note": "x", "form-1-code": "c", "form-1-note": "y"}
    yield from formset(data).save()


def outcome_of(scenario, shop):
    """What it saw, the rows, and its statements. An object is told by the row that has its key."""

    def told(seen):
        if isinstance(seen, models.Model):
            return seen.pk and list(shop.Order.objects.filter(pk=seen.pk).values_list("code"))
        return seen

    with tables(*vars(shop).values()):
        with CaptureQueriesContext(connection) as queries:
            seen = [told(one) for one in scenario(shop)]
        rows = sorted(shop.Order.objects.values_list("code", "note"))
        ids = set(shop.Order.objects.values_list("pk", flat=True)) - {500}
    assert all((id >= START) == (shop is OURS) for id in ids)
    return seen, rows, [query["sql"].split()[0] for query in queries]


SCENARIOS = [
    *(save_twice, save_over_a_row, save_with_a_free_key, save_a_copy, save_a_child),
    *(save_a_child_of_a_row, save_only_a_key, fail_to_save, update_with_no_key, get_or_create),
    *(bulk_create, update_conflicts, ignore_conflicts, load_a_fixture, edit_in_a_formset),
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_it_does_what_a_big_auto_field_does(scenario):
    ours, auto = outcome_of(scenario, OURS), outcome_of(scenario, AUTO)
    # A fixture's row has its ID before it is saved, so Django first tries an UPDATE.
    compared = 2 if scenario is load_a_fixture else 3
    assert ours[:compared] == auto[:compared]


def test_an_object_gets_its_id_where_an_insert_returns_nothing(monkeypatch):
    monkeypatch.setattr(Case._meta, "db_returning_fields", [])
    for feature in ("can_return_columns_from_insert", "can_return_rows_from_bulk_insert"):
        monkeypatch.setattr(type(connection.features), feature, False)
        monkeypatch.delitem(vars(connection.features), feature, raising=False)
    with tables(Case):
        case = Case.objects.create(code="a")
        assert (
            Case.objects.values_list("id", "ticket").get() == (case.id, case.ticket) == (START, 1)
        )


def test_a_field_that_is_not_the_key_keeps_its_id():
    upsert = {"update_conflicts": True, "unique_fields": ["code"], "update_fields": ["note"]}
    with tables(Case):
        case = Case.objects.create(code="a")
        case.save()
        Case(pk=case.pk, code="a").save()
        [again] = Case.objects.bulk_create([Case(code="a")], **upsert)
        Case.objects.bulk_create([Case(code="b", ticket=600)])
        assert (case.ticket, again.ticket) == (1, 1)
        assert sorted(Case.objects.values_list("code", "ticket")) == [("a", 1), ("b", 600)]


def test_it_needs_a_client_only_to_save():
    with override_settings(TICKETD_CLIENT=None), tables(Case):
        case = Case(code="a", note="b")
        case.full_clean()
        assert (case.pk, Case.check()) == (None, [])
        with pytest.raises(ImproperlyConfigured, match="TICKETD_CLIENT"):
            case.save()


@pytest.mark.parametrize(
    "options",
    [
        {"primary_key": True},
        {"prefetch": False, "unique": True},
        {"blank": False, "editable": True, "null": False},
    ],
)
def test_it_is_written_into_migrations(options):
    _, path, args, written = TicketdField("orders", **options).deconstruct()
    assert (path, args) == ("ticketd.django.TicketdField", [])
    assert written == {"sequence": "orders", **options}


@pytest.fixture
def release(fake):
    """Migrates Item to these fields, with no server, and returns that release's model."""
    states = [ProjectState()]

    def migrate(**fields):
        wanted = ProjectState()
        wanted.add_model(ModelState("live", "Item", {"note": models.TextField(), **fields}))
        [migration] = MigrationAutodetector(states[-1], wanted)._detect_changes()["live"]
        with override_settings(TICKETD_CLIENT=None), connection.schema_editor() as schema:
            states.append(migration.apply(states[-1].clone(), schema))
        return states[-1].apps.get_model("live", "Item")

    yield migrate
    connection.cursor().execute("DROP TABLE live_item")


@on_postgres
@pytest.mark.parametrize("auto", [models.BigAutoField, models.AutoField])
def test_moving_a_live_table_keeps_its_old_writers_and_the_way_back(release, auto):
    old = release(id=auto(primary_key=True))
    old.objects.create()
    new = release(id=TicketdField("orders", primary_key=True))
    assert [one.objects.create().pk for one in (new, old, new, old)] == [START, 2, START + 1, 3]
    assert release(id=models.BigAutoField(primary_key=True)).objects.create().pk == 4


@on_postgres
def test_a_new_table_never_counts_by_itself(release):
    release(id=TicketdField("orders", primary_key=True))
    with pytest.raises(IntegrityError):
        connection.cursor().execute("INSERT INTO live_item (note) VALUES ('')")


def test_a_field_is_added_to_a_live_table(release):
    old = release(id=models.BigAutoField(primary_key=True))
    old.objects.bulk_create(old() for _ in range(600))
    key = models.BigAutoField(primary_key=True)
    new = release(id=key, ticket=TicketdField("tickets", prefetch=False, unique=True))
    old.objects.create()
    assert new.objects.create().ticket == 1
    fill_ids(new.objects, "ticket")
    assert list(new.objects.order_by("pk").values_list("ticket", flat=True)) == [*range(2, 603), 1]
