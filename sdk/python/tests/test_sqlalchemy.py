"""Runs on SQLite, or on the POSTGRES_URL that test/languages/python.test.ts gives."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import sqlalchemy as sql
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql, sqlite

from ticketd.sqlalchemy import id_column, id_default
from ticketd.testing import FakeClient, FakeSequence

START = 10**12
URL = os.environ.get("POSTGRES_URL", "").replace("postgres:", "postgresql+psycopg:")
on_postgres = pytest.mark.skipif(not URL, reason="needs POSTGRES_URL")
upsert = (postgresql if URL else sqlite).insert


def serial():
    return orm.mapped_column(sql.BigInteger if URL else sql.Integer, primary_key=True)


@pytest.fixture
def fake():
    sequences = {"orders": FakeSequence(start=START), "tickets": FakeSequence("ordered")}
    with FakeClient(sequences) as client:
        yield client


@pytest.fixture
def ours(fake):
    return lambda: id_column(lambda: fake, "orders")


@contextmanager
def shop_of(key, ticket=None):
    class Base(orm.DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id = key()
        code = orm.mapped_column(sql.Text, unique=True)
        number = orm.mapped_column(sql.BigInteger, default=ticket)

    class Rush(Order):
        __tablename__ = "rushes"
        id = orm.mapped_column(sql.ForeignKey("orders.id"), primary_key=True)

    engine = sql.create_engine(URL or "sqlite://")
    Base.metadata.create_all(engine)
    try:
        with orm.Session(engine) as session:
            yield SimpleNamespace(Order=Order, Rush=Rush, table=Order.__table__, session=session)
    finally:
        Base.metadata.drop_all(engine)
        engine.dispose()


def flush(shop):
    orders = [shop.Order(code="a"), shop.Order(id=500, code="b"), shop.Rush(code="c")]
    shop.session.add_all(orders)
    shop.session.flush()
    return [order.id for order in orders]


def merge(shop):
    [id, *_] = flush(shop)
    return [shop.session.merge(shop.Order(id=id, code="d")).id]


def insert_one(shop):
    return shop.session.execute(sql.insert(shop.table), {"code": "a"}).inserted_primary_key


def insert_many(shop):
    rows = [{"code": "a"}, {"code": "b"}]
    insert = sql.insert(shop.Order).returning(shop.Order.id, sort_by_parameter_order=True)
    return shop.session.scalars(insert, rows).all()


def insert_values(shop):
    shop.session.execute(upsert(shop.table).values([{"code": "a"}, {"code": "b"}]))
    return []


def update_on_conflict(shop):
    flush(shop)
    insert = upsert(shop.Order).on_conflict_do_update(index_elements=["code"], set_={"number": 1})
    return [shop.session.execute(insert.values(code=code)).inserted_primary_key[0] for code in "ad"]


def skip_on_conflict(shop):
    flush(shop)
    insert = upsert(shop.table).on_conflict_do_nothing()
    results = [shop.session.execute(insert, {"code": code}) for code in "ad"]
    assert [result.rowcount for result in results] in ([0, 1], [-1, -1])
    return [result.inserted_primary_key and result.inserted_primary_key[0] for result in results]


def return_on_conflict(shop):
    flush(shop)
    insert = upsert(shop.Order).on_conflict_do_nothing()
    shop.session.execute(insert, [{"code": "a"}, {"code": "e"}])
    return shop.session.execute(insert.values(code="d").returning(shop.Order.id)).one()


def outcome_of(scenario, key):
    """The code of the row of each key that it gave, and all the rows."""
    with shop_of(key) as shop:
        ids = scenario(shop)
        codes = dict(shop.session.execute(sql.select(shop.Order.id, shop.Order.code)).all())
    assert all((id >= START) == (key is not serial) for id in codes.keys() - {500, 501, 502, 503})
    return [id and codes.get(id, "no row") for id in ids], sorted(codes.values())


@pytest.mark.parametrize(
    "scenario",
    [
        *(flush, merge, insert_one, insert_many, insert_values, return_on_conflict),
        # SQLite's own key is the last one inserted, also after a conflict.
        pytest.param(update_on_conflict, marks=on_postgres),
        pytest.param(skip_on_conflict, marks=on_postgres),
    ],
)
def test_it_does_what_a_serial_does(scenario, ours):
    assert outcome_of(scenario, ours) == outcome_of(scenario, serial)


def copy_of(shop, **options):
    codes = sql.select(shop.table.c.code + "2").where(shop.table.c.code < "c")
    return sql.insert(shop.Order).from_select(["code"], codes, **options)


@pytest.mark.parametrize("within", [False, pytest.param(True, marks=on_postgres)])
@pytest.mark.parametrize("is_key", [False, True])
def test_an_insert_from_a_select_is_refused(fake, ours, is_key, within):
    with shop_of(ours) if is_key else shop_of(serial, id_default(fake, "orders")) as shop:
        flush(shop)
        copy = copy_of(shop)
        statement = sql.select(copy.returning(shop.table.c.id).cte()) if within else copy
        for _ in range(2):
            with pytest.raises(sql.exc.StatementError, match="would give every row the same"):
                shop.session.execute(statement)
        assert shop.session.query(shop.Order).count() == 3


@on_postgres
def test_an_insert_from_a_select_may_use_the_columns_own_sequence(ours):
    with shop_of(ours) as shop:
        flush(shop)
        shop.session.execute(
            sql.text("ALTER TABLE orders ALTER id ADD GENERATED BY DEFAULT AS IDENTITY")
        )
        copy = copy_of(shop, include_defaults=False).returning(shop.Order.id)
        assert sorted(shop.session.scalars(copy)) == [1, 2]


def test_a_column_that_is_not_the_key_is_filled(fake):
    with shop_of(serial, id_default(fake, "tickets", prefetch=False)) as shop:
        flush(shop)
        shop.session.execute(sql.insert(shop.Order), [{"code": "d"}, {"code": "e"}])
        assert sorted(shop.session.scalars(sql.select(shop.Order.number))) == [1, 2, 3, 4, 5]
