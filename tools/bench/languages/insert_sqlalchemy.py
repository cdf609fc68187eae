"""insert_sqlalchemy.py SERVER DATABASE ORDERS KIND...: prints the seconds of each kind, in turn."""

import sys
import time

from sqlalchemy import BigInteger, ForeignKey, Text, create_engine
from sqlalchemy.orm import DeclarativeBase, Session, mapped_column, relationship

import ticketd
from ticketd.sqlalchemy import id_column

server, database, count, *kinds = sys.argv[1:]
client = ticketd.Client([server])
engine = create_engine(database.replace("postgres:", "postgresql+psycopg:"))


def models_of(kind, key):
    class Base(DeclarativeBase):
        pass

    class Line(Base):
        __tablename__ = f"{kind}_line"
        id = key()
        order_id = mapped_column(ForeignKey(f"{kind}_order.id"))
        item = mapped_column(Text)

    class Order(Base):
        __tablename__ = f"{kind}_order"
        id = key()
        item = mapped_column(Text)
        lines = relationship(Line)

    return Order, Line


MODELS = {
    "ticketd": models_of("ticketd", lambda: id_column(client, "orders")),
    "baseline": models_of("baseline", lambda: mapped_column(BigInteger, primary_key=True)),
}

for kind in kinds:
    Order, Line = MODELS[kind]
    Order.metadata.drop_all(engine)
    Order.metadata.create_all(engine)
    started = time.monotonic()
    with Session(engine) as session, session.begin():
        for item in map(str, range(int(count))):
            session.add(Order(item=item, lines=[Line(item=item) for _ in range(4)]))
    print(kind, time.monotonic() - started)
