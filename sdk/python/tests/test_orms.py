import django
import pytest
import sqlalchemy
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, models
from django.test.utils import CaptureQueriesContext, override_settings
from sqlalchemy import orm

from ticketd.django import TicketdField
from ticketd.sqlalchemy import id_column, id_default
from ticketd.testing import FakeClient, FakeSequence

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
)
django.setup()


class Order(models.Model):
    id = TicketdField("orders", primary_key=True)
    ticket = TicketdField("tickets", prefetch=False)

    class Meta:
        app_label = "shop"


@pytest.fixture
def fake():
    with FakeClient({"orders": FakeSequence(), "tickets": FakeSequence("ordered")}) as client:
        yield client


@pytest.fixture
def table():
    with connection.schema_editor() as schema:
        schema.create_model(Order)
    yield
    with connection.schema_editor() as schema:
        schema.delete_model(Order)


def test_django_fills_a_row_once_and_in_one_statement(fake, table):
    with override_settings(TICKETD_CLIENT=fake):
        order = Order()
        with CaptureQueriesContext(connection) as queries:
            order.save()
        assert len(queries) == 1
        order.save()
        Order.objects.bulk_create([Order(), Order(id=500, ticket=600)])
    rows = Order.objects.order_by("id").values_list("id", "ticket")
    assert list(rows) == [(1, 1), (2, 2), (500, 600)]


def test_django_needs_a_client_only_to_save(table):
    order = Order()
    order.full_clean()
    assert (order.pk, Order.check()) == (None, [])
    with pytest.raises(ImproperlyConfigured, match="TICKETD_CLIENT"):
        order.save()


@pytest.mark.parametrize(
    "options",
    [
        {"primary_key": True},
        {"prefetch": False, "unique": True},
        {"blank": False, "editable": True},
    ],
)
def test_django_writes_the_field_into_migrations(options):
    _, path, args, written = TicketdField("orders", **options).deconstruct()
    assert (path, args) == ("ticketd.django.TicketdField", [])
    assert written == {"sequence": "orders", **options}


def test_sqlalchemy_fills_rows_and_bulk_inserts(fake):
    class Base(orm.DeclarativeBase):
        pass

    class Row(Base):
        __tablename__ = "rows"
        id: orm.Mapped[int] = id_column(lambda: fake, "orders")
        ticket: orm.Mapped[int] = orm.mapped_column(
            default=id_default(fake, "tickets", prefetch=False)
        )

    engine = sqlalchemy.create_engine("sqlite://")
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add(Row())
        session.flush()
        session.execute(sqlalchemy.insert(Row), [{}, {}])
        rows = session.execute(sqlalchemy.select(Row.id, Row.ticket).order_by(Row.id))
        assert rows.all() == [(1, 1), (2, 2), (3, 3)]
