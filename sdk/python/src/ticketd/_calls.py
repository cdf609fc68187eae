"""Each call's request, and what is made of its answer."""

import math
import re
import time
from concurrent.futures import Future
from datetime import date, datetime, timezone

from ticketd._errors import TicketdError
from ticketd._results import Entry, IdText, ParsedId
from ticketd._settings import invalid
from ticketd._steps import Steps, Wait
from ticketd._transport import Request, Transport
from ticketd.v1 import id_service_pb2 as ids
from ticketd.v1 import number_service_pb2 as numbers

MAX_COUNT = 1_000_000
_MAX_ID = 2**63 - 1
# Above anything that a server takes, and well within a request.
_MAX_TEXT = 4096
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")


def check_name(sequence: str) -> None:
    if not (isinstance(sequence, str) and _NAME.fullmatch(sequence)):
        raise TicketdError(
            "INVALID_NAME",
            'sequence must be 1 to 64 characters of a-z, 0-9, ".", "_" and "-", starting with a '
            f"letter or digit; got {sequence!r:.80}",
        )


def draw(
    transport: Transport, sequence: str, count: int, deadline: float, *, for_cache: bool = False
) -> Steps[ids.NextBlocksResponse]:
    message = ids.NextBlocksRequest(sequence=sequence, count=count, for_cache=for_cache)
    request = Request("IdService/NextBlocks", message, sequence, count)
    return transport.call(request, ids.NextBlocksResponse, deadline)


def range_of(block: ids.IdBlock) -> range:
    return range(block.first, block.first + block.step * block.count, block.step)


def next_batch(
    transport: Transport, sequence: str, count: int, deadline: float
) -> Steps[list[int]]:
    check_name(sequence)
    if not (isinstance(count, int) and 1 <= count <= MAX_COUNT):
        raise TicketdError("INVALID_COUNT", f"count must be from 1 to {MAX_COUNT}; got {count!r}")
    drawn: list[int] = []
    most = count
    while len(drawn) < count:
        asked = min(most, count - len(drawn))
        try:
            response = yield from draw(transport, sequence, asked, deadline)
        except TicketdError as error:
            retry_at = time.monotonic() + (error.retry_after or math.inf)
            if error.max_count and error.max_count < asked:
                most = error.max_count
            elif most < count and retry_at < deadline:
                # Otherwise a batch above a second's worth of a quota could never end.
                yield Wait([Future()], retry_at)
            else:
                raise
        else:
            for block in response.blocks:
                drawn.extend(range_of(block))
    # Blocks of different servers may interleave.
    drawn.sort()
    return drawn


def assign(
    transport: Transport, sequence: str, key: str, scope: str, day: date | None, deadline: float
) -> Steps[Entry]:
    check_name(sequence)
    _check_texts(key=key, scope=scope)
    message = numbers.AssignRequest(sequence=sequence, key=key, scope=scope, date=_text_of(day))
    request = Request("NumberService/Assign", message, sequence)
    entry = (yield from transport.call(request, numbers.AssignResponse, deadline)).entry
    assigned_at = entry.assigned_at.ToDatetime(timezone.utc)
    return Entry(entry.number, entry.text, _date_of(entry.period), assigned_at)


def next_text(transport: Transport, sequence: str, deadline: float) -> Steps[IdText]:
    check_name(sequence)
    request = Request("IdService/NextText", ids.NextTextRequest(sequence=sequence), sequence, 1)
    [drawn] = (yield from transport.call(request, ids.NextTextResponse, deadline)).ids
    return IdText(drawn.id, drawn.text)


def to_text(
    transport: Transport, sequence: str, id: int, scope: str, period: date | None, deadline: float
) -> Steps[str]:
    check_name(sequence)
    _check_texts(scope=scope)
    if not (isinstance(id, int) and 0 <= id <= _MAX_ID):
        raise TicketdError("INVALID_ID", f"an ID is an int from 0 to {_MAX_ID}; got {id!r:.80}")
    scoped = ids.ScopedId(id=id, scope=scope or None, period=_text_of(period))
    message = ids.ToTextRequest(sequence=sequence, ids=[scoped])
    request = Request("IdService/ToText", message, sequence)
    return (yield from transport.call(request, ids.ToTextResponse, deadline)).texts[0]


def parse_text(
    transport: Transport, sequence: str, text: str, scope: str, deadline: float
) -> Steps[ParsedId]:
    check_name(sequence)
    _check_texts(scope=scope)
    _check_texts("INVALID_ID", text=text)
    message = ids.ParseTextRequest(sequence=sequence, texts=[text], scope=scope or None)
    request = Request("IdService/ParseText", message, sequence)
    [result] = (yield from transport.call(request, ids.ParseTextResponse, deadline)).results
    if result.HasField("error"):
        raise TicketdError(result.error.reason, result.error.message)
    return ParsedId(result.parsed.id, result.parsed.scope, _date_of(result.parsed.period))


def _check_texts(reason: str = "INVALID_ARGUMENT", **texts: str) -> None:
    """gRPC gives no reason for refusing too large a request, as if the server had failed."""
    for name, text in texts.items():
        if not isinstance(text, str):
            raise TicketdError(reason, f"{name} must be a str; got {type(text).__name__}")
        if len(text) > _MAX_TEXT or re.search("[\ud800-\udfff]", text):
            raise TicketdError(reason, f"{name} is too long, or is not valid Unicode")


def _text_of(day: date | None) -> str | None:
    if isinstance(day, datetime) or not isinstance(day, date | None):
        # The day of a moment depends on the zone.
        raise invalid(f"a date must be a datetime.date; got {type(day).__name__}")
    return day.isoformat() if day else None


def _date_of(text: str) -> date | None:
    return date.fromisoformat(text) if text else None
