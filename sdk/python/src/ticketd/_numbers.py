"""The calls on a gapless sequence that take one request."""

from datetime import date, timezone
from typing import Literal

from ticketd._arguments import (
    Document,
    Key,
    check_id,
    check_name,
    date_of,
    key_of,
    scope_of,
    text_of,
)
from ticketd._results import Entry
from ticketd._settings import invalid
from ticketd._steps import Steps
from ticketd._transport import Request, Transport
from ticketd.v1 import number_service_pb2 as numbers

MAX_ITEMS = 1000
_RUNS: dict[int, Literal["advanced", "lost"]] = {
    numbers.ENTRY_KIND_ADVANCED: "advanced",
    numbers.ENTRY_KIND_LOST: "lost",
}


def request_of(sequence: str, document: Document) -> numbers.AssignRequest:
    if not isinstance(document, Document):
        raise invalid(f"a document is a ticketd.Document; got {type(document).__name__}")
    key, scope, day = key_of(document.key), scope_of(document.scope), text_of(document.date)
    return numbers.AssignRequest(sequence=sequence, key=key, scope=scope, date=day)


def entry_of(entry: numbers.NumberEntry) -> Entry:
    has_time = entry.HasField("assigned_at")
    return Entry(
        number=entry.number,
        text=entry.text,
        period=date_of(entry.period),
        assigned_at=entry.assigned_at.ToDatetime(timezone.utc) if has_time else None,
        key=entry.key,
        scope=entry.scope,
        date=date_of(entry.date),
        imported=entry.imported,
        caller=entry.caller,
        kind=_RUNS.get(entry.kind, "assigned"),
        first_number=entry.first_number if entry.HasField("first_number") else None,
    )


def assign(
    transport: Transport, sequence: str, document: Document, deadline: float
) -> Steps[Entry]:
    check_name(sequence)
    request = Request("NumberService/Assign", request_of(sequence, document), sequence)
    return entry_of((yield from transport.call(request, numbers.AssignResponse, deadline)).entry)


def last(
    transport: Transport, sequence: str, scope: Key, day: date | None, deadline: float
) -> Steps[Entry]:
    check_name(sequence)
    message = numbers.LastNumberRequest(sequence=sequence, scope=scope_of(scope), date=text_of(day))
    request = Request("NumberService/LastNumber", message, sequence)
    response = yield from transport.call(request, numbers.LastNumberResponse, deadline)
    return entry_of(response.entry)


def find(
    transport: Transport,
    sequence: str,
    key: Key | None,
    number: int | None,
    scope: Key,
    day: date | None,
    deadline: float,
) -> Steps[Entry]:
    check_name(sequence)
    message = numbers.FindNumberRequest(sequence=sequence, scope=scope_of(scope), date=text_of(day))
    if key is not None and number is None:
        message.key = key_of(key)
    elif number is not None and key is None:
        message.number = check_id(number)
    else:
        raise invalid("give either a key or a number")
    request = Request("NumberService/FindNumber", message, sequence)
    response = yield from transport.call(request, numbers.FindNumberResponse, deadline)
    return entry_of(response.entry)


def page(
    transport: Transport,
    sequence: str,
    scope: Key | None,
    day: date | None,
    token: str,
    deadline: float,
) -> Steps[tuple[list[Entry], str | None]]:
    """Some entries, and the token of the next page if there is one."""
    check_name(sequence)
    message = numbers.ListNumbersRequest(
        sequence=sequence,
        scope=None if scope is None else scope_of(scope),
        date=text_of(day),
        page_size=MAX_ITEMS,
        page_token=token,
    )
    request = Request("NumberService/ListNumbers", message, sequence)
    response = yield from transport.call(request, numbers.ListNumbersResponse, deadline)
    return [entry_of(entry) for entry in response.entries], response.next_page_token or None
