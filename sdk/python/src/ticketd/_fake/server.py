"""Answers the client's requests from memory."""

import threading
from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime, timezone

from google.protobuf.message import Message
from grpc import StatusCode

from ticketd._arguments import check_name, date_of
from ticketd._errors import TicketdError
from ticketd._fake.definition import Definition
from ticketd._fake.template import Template
from ticketd._settings import invalid
from ticketd._steps import Steps
from ticketd._transport import M, Request
from ticketd.v1 import id_service_pb2 as ids
from ticketd.v1 import number_service_pb2 as numbers


class FakeServer:
    """A `Transport`."""

    def __init__(self, sequences: Mapping[str, Definition]) -> None:
        for name in sequences:
            check_name(name)
        self.outage = False
        self._sequences = {name: _Sequence(name, one) for name, one in sequences.items()}
        self._lock = threading.Lock()

    def call(self, request: Request, response_type: type[M], deadline: float) -> Steps[M]:
        yield from ()
        if self.outage:
            raise TicketdError("NO_SERVER", "the fake has an outage", StatusCode.UNAVAILABLE)
        if request.sequence not in self._sequences:
            message = f'the fake has no sequence "{request.sequence}"'
            raise TicketdError("UNKNOWN_SEQUENCE", message, StatusCode.NOT_FOUND)
        with self._lock:
            response = self._sequences[request.sequence].answer(request.message)
        assert isinstance(response, response_type)
        return response

    def cluster_id(self) -> str:
        return "fake"

    def close(self) -> None:
        pass


class _Sequence:
    def __init__(self, name: str, definition: Definition) -> None:
        self._name, self._definition, self._template = name, definition, Template(definition)
        self._counts: Counter[tuple[str, str | None]] = Counter()
        self._entries: dict[tuple[str, str], numbers.NumberEntry] = {}

    def answer(self, message: Message) -> Message:
        match message:
            case ids.NextBlocksRequest(count=count):
                self._require(not (message.for_cache and self._definition.strategy == "ordered"))
                block = ids.IdBlock(first=self._draw(count), step=1, count=count)
                return ids.NextBlocksResponse(blocks=[block])
            case ids.NextTextRequest():
                id = self._draw(1)
                return ids.NextTextResponse(
                    ids=[{"id": id, "text": self._text(ids.ScopedId(id=id))}]
                )
            case ids.ToTextRequest():
                return ids.ToTextResponse(texts=[self._text(message.ids[0])])
            case ids.ParseTextRequest():
                parsed = self._parse(message.texts[0], message.scope or None)
                return ids.ParseTextResponse(results=[{"parsed": parsed}])
        self._require(self._definition.strategy == "gapless")
        match message:
            case numbers.AssignRequest():
                return numbers.AssignResponse(entry=self._assign(message))
            case numbers.AssignBatchRequest():
                return numbers.AssignBatchResponse(results=map(self._result, message.requests))
            case numbers.FindNumberRequest(scope=scope, key=key) if key:
                return numbers.FindNumberResponse(entry=_found(self._entries.get((scope, key))))
            case numbers.FindNumberRequest(scope=scope, number=number):
                entries = self._list(scope, self._day(message.date))
                entry = next((one for one in entries if one.number == number), None)
                return numbers.FindNumberResponse(entry=_found(entry))
            case numbers.LastNumberRequest(scope=scope):
                entries = self._list(scope, self._day(message.date))
                return numbers.LastNumberResponse(entry=_found(entries[-1] if entries else None))
        assert isinstance(message, numbers.ListNumbersRequest)
        day = self._day(message.date) if message.date else None
        entries = self._list(message.scope if message.HasField("scope") else None, day)
        return numbers.ListNumbersResponse(entries=entries)

    def _require(self, allowed: bool) -> None:
        if not allowed:
            message = f'the call does not apply to the strategy of "{self._name}"'
            raise TicketdError("WRONG_STRATEGY", message, StatusCode.FAILED_PRECONDITION)

    def _day(self, given: str) -> date:
        day = date_of(given) or self._definition.today()
        # A test may freeze any time, and a plain counter does not care.
        if (given or self._definition.dated) and not self._definition.takes(day):
            raise invalid(f"a date's period must start from 2000 to 2099; got {day}")
        return day

    def _take(self, count: int, scope: str, day: date) -> int:
        """Returns the first of `count` numbers."""
        place, all = (scope, self._definition.period_of(day)), self._definition.numbers
        first = all.start + self._counts[place]
        if first + count > all.stop:
            message = f'sequence "{self._name}" has too few numbers left'
            raise TicketdError("SEQUENCE_EXHAUSTED", message, StatusCode.OUT_OF_RANGE)
        self._counts[place] += count
        return first

    def _draw(self, count: int) -> int:
        self._require(self._definition.strategy != "gapless")
        day = self._day("")
        return self._definition.id_of(self._take(count, "", day), day)

    def _text(self, scoped: ids.ScopedId) -> str:
        if not self._definition.template:
            return str(scoped.id)
        if self._definition.prefix:
            number, day = self._definition.split(scoped.id)
            return self._template.format(number, "", day)
        given = scoped.date if self._template.shows_date else scoped.period or scoped.date
        if not given and (self._template.shows_date or self._definition.dated):
            raise invalid("the template shows a date, so give the document's date")
        return self._template.format(scoped.id, scoped.scope, self._day(given))

    def _parse(self, text: str, scope: str | None) -> ids.ScopedId:
        number, scope, days = self._template.parse(text, scope)
        id, period = self._definition.id_of(number, days[0]), self._definition.period_of(days[0])
        parsed = ids.ScopedId(id=id, scope=scope, period=period)
        if self._template.shows_date:
            fields = zip(*(day.isoformat().split("-") for day in days), strict=True)
            shown = (all[0] if len(set(all)) == 1 else "X" * len(all[0]) for all in fields)
            parsed.date = "-".join(shown).removesuffix("-XX").removesuffix("-XX")
        return parsed

    def _assign(self, request: numbers.AssignRequest) -> numbers.NumberEntry:
        scope, key, day = request.scope, request.key, self._day(request.date)
        period = self._definition.period_of(day)
        if earlier := self._entries.get((scope, key)):
            if request.date and earlier.period != (period or ""):
                message = f"key {key!r} has a number in another period"
                raise TicketdError("KEY_REUSED", message, StatusCode.ALREADY_EXISTS)
            return earlier
        # A scope that the template refuses takes no number.
        self._template.format(self._definition.start, scope, day)
        number = self._take(1, scope, day)
        text = self._template.format(number, scope, day)
        entry = self._entries[scope, key] = numbers.NumberEntry(
            scope=scope, period=period, number=number, key=key, text=text, date=day.isoformat()
        )
        entry.assigned_at.FromDatetime(datetime.now(timezone.utc))
        return entry

    def _result(self, request: numbers.AssignRequest) -> numbers.AssignResult:
        try:
            return numbers.AssignResult(entry=self._assign(request))
        except TicketdError as error:
            code, reason, message = error.code.value[0], error.reason, error.message
            return numbers.AssignResult(error={"code": code, "reason": reason, "message": message})

    def _list(self, scope: str | None, day: date | None) -> list[numbers.NumberEntry]:
        period = day and self._definition.period_of(day)
        entries = sorted(self._entries.values(), key=lambda one: (one.scope, one.period))
        return [
            one for one in entries if scope in (None, one.scope) and period in (None, one.period)
        ]


def _found(entry: numbers.NumberEntry | None) -> numbers.NumberEntry:
    if entry is None:
        raise TicketdError("UNKNOWN_NUMBER", "the ledger has no such entry", StatusCode.NOT_FOUND)
    return entry
