"""The calls for IDs and texts: each one's request, and what is made of its answer."""

import math
import re
from concurrent.futures import Future
from datetime import date

from ticketd import _clock
from ticketd._arguments import Key, check_id, check_name, date_of, scope_of, text_of
from ticketd._errors import TicketdError
from ticketd._results import IdText, ParsedId
from ticketd._steps import Steps, Wait
from ticketd._transport import Request, Transport
from ticketd.v1 import id_service_pb2 as ids

MAX_COUNT = 1_000_000
# Above any template's text, and well within a request.
_MAX_TEXT = 4096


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
            retry_at = _clock.monotonic() + (error.retry_after or math.inf)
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


def next_text(transport: Transport, sequence: str, deadline: float) -> Steps[IdText]:
    check_name(sequence)
    request = Request("IdService/NextText", ids.NextTextRequest(sequence=sequence), sequence, 1)
    [drawn] = (yield from transport.call(request, ids.NextTextResponse, deadline)).ids
    return IdText(drawn.id, drawn.text)


def to_text(
    transport: Transport,
    sequence: str,
    id: int,
    scope: Key,
    period: date | None,
    day: date | None,
    deadline: float,
) -> Steps[str]:
    check_name(sequence)
    scoped = ids.ScopedId(
        id=check_id(id), scope=scope_of(scope) or None, period=text_of(period), date=text_of(day)
    )
    message = ids.ToTextRequest(sequence=sequence, ids=[scoped])
    request = Request("IdService/ToText", message, sequence)
    return (yield from transport.call(request, ids.ToTextResponse, deadline)).texts[0]


def parse_text(
    transport: Transport, sequence: str, text: str, scope: Key, deadline: float
) -> Steps[ParsedId]:
    check_name(sequence)
    if not isinstance(text, str) or len(text) > _MAX_TEXT or re.search("[\ud800-\udfff]", text):
        raise TicketdError("INVALID_ID", f"give valid Unicode of at most {_MAX_TEXT} characters")
    message = ids.ParseTextRequest(sequence=sequence, texts=[text], scope=scope_of(scope) or None)
    request = Request("IdService/ParseText", message, sequence)
    [result] = (yield from transport.call(request, ids.ParseTextResponse, deadline)).results
    if result.HasField("error"):
        raise TicketdError(result.error.reason, result.error.message)
    parsed = result.parsed
    return ParsedId(parsed.id, parsed.scope, date_of(parsed.period), parsed.date or None)
