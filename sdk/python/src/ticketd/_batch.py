"""Numbers any count of documents. One request follows another, so numbers keep the list's order."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from grpc import StatusCode

from ticketd import _clock
from ticketd._arguments import Document, check_name
from ticketd._errors import TicketdError
from ticketd._numbers import MAX_ITEMS, entry_of, request_of
from ticketd._results import Entry
from ticketd._steps import Steps, Wait
from ticketd._transport import Request, Transport
from ticketd.v1.number_service_pb2 import (
    AssignBatchRequest,
    AssignBatchResponse,
    AssignRequest,
    ItemError,
)

# Within the 64 KiB that a server of release 0.3.0 takes.
_MAX_BYTES = 60 * 1024
# An item's tag and length.
_ITEM_BYTES = 3
# A quota says when one more number is due, and saves up a second's worth. So this loses no time.
_PAUSE_SECONDS = 0.25
_CODES = {code.value[0]: code for code in StatusCode}

Result = Entry | TicketdError
Part = dict[int, AssignRequest]
"""The documents of one request, by their place in the batch."""


def assign_batch(
    transport: Transport, sequence: str, documents: Iterable[Document], seconds: float
) -> Steps[list[Result]]:
    check_name(sequence)
    results: dict[int, Result] = {}
    failure: TicketdError | None = None
    # Listed first: a generator that raised midway would lose the results before it.
    for part in _parts(sequence, list(documents), results):
        try:
            if not failure:
                yield from _assign_part(transport, sequence, part, results, seconds)
        except TicketdError as error:
            failure = error
        if failure:
            results |= {at: failure for at in part if at not in results}
    return [results[at] for at in range(len(results))]


def _parts(sequence: str, documents: list[Document], results: dict[int, Result]) -> Iterator[Part]:
    """A bad document gets its result here, and is in no part."""
    part: Part = {}
    size = 0
    for at, document in enumerate(documents):
        try:
            request = request_of(sequence, document)
        except TicketdError as error:
            results[at] = error
            continue
        own_size = _ITEM_BYTES + request.ByteSize()
        if len(part) == MAX_ITEMS or size + own_size > _MAX_BYTES:
            yield part
            part, size = {}, 0
        part[at] = request
        size += own_size
    yield part


def _assign_part(
    transport: Transport, sequence: str, part: Part, results: dict[int, Result], seconds: float
) -> Steps[None]:
    while part:
        response = yield from _ask(transport, sequence, part, _clock.monotonic() + seconds)
        left: Part = {}
        pause = 0.0
        for at, result in zip(part, response.results, strict=True):
            if result.HasField("entry"):
                results[at] = entry_of(result.entry)
                continue
            error = _error_of(result.error)
            if error.reason == "QUOTA_EXCEEDED":
                left[at], pause = part[at], max(_PAUSE_SECONDS, error.retry_after or 0)
            elif _may_pass(error):
                left[at] = part[at]
            else:
                results[at] = error
        part = left
        if pause:
            yield Wait([Future()], _clock.monotonic() + pause)


def _ask(
    transport: Transport, sequence: str, part: Part, deadline: float
) -> Steps[AssignBatchResponse]:
    """Servers that answer, and cannot serve for now, are asked again until the deadline."""
    message = AssignBatchRequest(requests=part.values())
    request = Request("NumberService/AssignBatch", message, sequence, refusal_in=_refusal_in)
    while True:
        try:
            return (yield from transport.call(request, AssignBatchResponse, deadline))
        except TicketdError as error:
            retry_at = _clock.monotonic() + _PAUSE_SECONDS
            unreached = error.reason in ("NO_SERVER", "WRONG_CLUSTER")
            if unreached or not _may_pass(error) or retry_at + _PAUSE_SECONDS >= deadline:
                raise
        yield Wait([Future()], retry_at)


def _refusal_in(body: bytes) -> TicketdError | None:
    """An answer that settles no document is its server's refusal."""
    results = AssignBatchResponse.FromString(body).results
    if all(one.HasField("error") and _may_pass(_error_of(one.error)) for one in results):
        return _error_of(results[0].error)
    return None


def _may_pass(error: TicketdError) -> bool:
    """It is the server's trouble, and not the document's."""
    codes = (StatusCode.UNAVAILABLE, StatusCode.INTERNAL)
    return error.code in codes or error.reason == "TOO_MANY_WAITING"


def _error_of(error: ItemError) -> TicketdError:
    code = _CODES.get(error.code, StatusCode.UNKNOWN)
    return TicketdError(
        error.reason, error.message, code, None, error.retry_after_ms / 1000 or None
    )
