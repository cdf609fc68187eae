"""SQLAlchemy columns that take their values from ticketd.

class Order(Base):
    id: Mapped[int] = id_column(client, "orders")
"""

from collections.abc import Callable
from typing import Any

from sqlalchemy import BigInteger
from sqlalchemy.orm import MappedColumn, mapped_column

from ticketd._calls import check_name
from ticketd._client import Client

__all__ = ["id_column", "id_default"]


def id_default(
    client: Client | Callable[[], Client], sequence: str, *, prefetch: bool = True
) -> Callable[[], int]:
    """A `default=` for any column.

    `client` may be a function, if the client is made after the models or is replaced in tests.
    With `prefetch=False` each ID is a call to a server, as an ordered sequence needs.
    """
    check_name(sequence)

    def next_id() -> int:
        source = client() if callable(client) else client
        return source.prefetch(sequence).next() if prefetch else source.next(sequence)

    return next_id


def id_column(
    client: Client | Callable[[], Client], sequence: str, *, prefetch: bool = True, **options: Any
) -> MappedColumn[int]:
    """A `bigint` primary key with `id_default`. Other options go to `mapped_column`."""
    default = id_default(client, sequence, prefetch=prefetch)
    options = {"primary_key": True, "autoincrement": False} | options
    return mapped_column(BigInteger, insert_default=default, **options)
