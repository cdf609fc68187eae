"""SQLAlchemy columns that take their values from ticketd.

class Order(Base):
    id: Mapped[int] = id_column(client, "orders")
"""

from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from sqlalchemy import BigInteger, Column, Connection, Engine, Insert, event
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import Compiled
from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.orm import MappedColumn, mapped_column
from sqlalchemy.sql import visitors

from ticketd._arguments import check_name
from ticketd._client import Client
from ticketd._settings import invalid

__all__ = ["id_column", "id_default"]

_defaults: WeakSet[Callable[..., int]] = WeakSet()


def id_default(
    client: Client | Callable[[], Client], sequence: str, *, prefetch: bool = True
) -> Callable[[DefaultExecutionContext], int]:
    """A `default=` for any column. It refuses an INSERT from a SELECT, for which it is called once.

    `client` may be a function, if the client is made after the models or is replaced in tests.
    With `prefetch=False` each ID is a call to a server, as an ordered sequence needs.
    """
    check_name(sequence)
    checked: WeakSet[Compiled] = WeakSet()

    def next_id(context: DefaultExecutionContext) -> int:
        if context.compiled and context.compiled not in checked:
            _refuse_select(context.compiled, next_id)
            checked.add(context.compiled)
        source = client() if callable(client) else client
        return source.prefetch(sequence).next() if prefetch else source.next(sequence)

    _defaults.add(next_id)
    return next_id


def id_column(
    client: Client | Callable[[], Client], sequence: str, *, prefetch: bool = True, **options: Any
) -> MappedColumn[int]:
    """A `bigint` primary key with `id_default`. Other options go to `mapped_column`."""
    default = id_default(client, sequence, prefetch=prefetch)
    options = {"primary_key": True, "autoincrement": False} | options
    return mapped_column(BigInteger, insert_default=default, **options)


def _default_of(column: object) -> object:
    return getattr(column.default, "arg", None) if isinstance(column, Column) else None


def _refuse_select(compiled: Compiled, default: object) -> None:
    """The INSERT may be within another statement, as a CTE."""
    for part in visitors.iterate(compiled.statement):
        if isinstance(part, Insert) and part.select is not None:
            for column in part.table.columns:
                if _default_of(column) is default:
                    raise invalid(
                        f"from_select() would give every row the same {column}. Fetch the rows and "
                        "insert them, or let `ticketd feed` serve the column and pass "
                        "include_defaults=False"
                    )


@event.listens_for(Engine, "before_execute", retval=True)
def _return_key(
    _: Connection, statement: object, many: list[Any], one: object, options: object
) -> tuple[object, object, object]:
    """After a conflict, `inserted_primary_key` must be the row's own and not the drawn ID."""
    if isinstance(statement, postgresql.Insert | sqlite.Insert) and not many:
        keys = [key for key in statement.table.primary_key if _default_of(key) in _defaults]
        if keys and not statement.exported_columns and statement.select is None:
            statement = statement.return_defaults(supplemental_cols=keys)
    return statement, many, one
