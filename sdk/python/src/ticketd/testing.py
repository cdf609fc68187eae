"""Clients for tests, which need no server."""

import re
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from google.protobuf.message import Message
from grpc import StatusCode

from ticketd import aio
from ticketd._calls import check_name
from ticketd._client import Client
from ticketd._errors import TicketdError
from ticketd._settings import invalid
from ticketd._steps import Steps
from ticketd._transport import M, Request, Transport
from ticketd.v1 import id_service_pb2 as ids
from ticketd.v1 import number_service_pb2 as numbers

__all__ = ["AsyncFakeClient", "FakeClient", "FakeSequence"]

_STRATEGIES = ("auto-increment", "snowflake", "ordered", "gapless")
_TEMPLATE = re.compile(r"([^{}]*)\{n(?::(\d{1,2}))?\}([^{}]*)")


@dataclass(frozen=True)
class FakeSequence:
    """It counts from 1. The strategy only decides which calls are refused. Dates are ignored."""

    strategy: Literal["auto-increment", "snowflake", "ordered", "gapless"] = "auto-increment"
    template: str = "{n}"
    """Text around one `{n}` or `{n:6}`. For other tokens, use `ticketd dev --in-memory`."""

    def __post_init__(self) -> None:
        if self.strategy not in _STRATEGIES:
            raise invalid(f"a strategy is one of {', '.join(_STRATEGIES)}; got {self.strategy!r}")
        if not _TEMPLATE.fullmatch(self.template):
            raise invalid(f"a fake's template is text around one {{n}}; got {self.template!r}")


class FakeClient(Client):
    """A `ticketd.Client` that has these sequences, and no others."""

    def __init__(self, sequences: Mapping[str, FakeSequence]) -> None:
        super().__init__(["fake.invalid"])
        self._fake = _FakeTransport(sequences)

    def _open_transport(self, *_: object, **__: object) -> Transport:
        return self._fake


class AsyncFakeClient(aio.Client):
    """A `ticketd.aio.Client` that has these sequences, and no others."""

    def __init__(self, sequences: Mapping[str, FakeSequence]) -> None:
        super().__init__(["fake.invalid"])
        self._fake = _FakeTransport(sequences)

    def _open_transport(self, *_: object, **__: object) -> Transport:
        return self._fake


class _FakeTransport:
    def __init__(self, sequences: Mapping[str, FakeSequence]) -> None:
        for name in sequences:
            check_name(name)
        self._sequences = dict(sequences)
        self._lock = threading.Lock()
        self._last: Counter[tuple[str, str]] = Counter()
        self._entries: dict[tuple[str, str, str], numbers.NumberEntry] = {}

    def call(self, request: Request, response_type: type[M], deadline: float) -> Steps[M]:
        yield from ()
        name = request.sequence
        if name not in self._sequences:
            message = f'the fake has no sequence "{name}"'
            raise TicketdError("UNKNOWN_SEQUENCE", message, StatusCode.NOT_FOUND)
        with self._lock:
            response = self._answer(name, self._sequences[name], request.message)
        assert isinstance(response, response_type)
        return response

    def cluster_id(self) -> str:
        return "fake"

    def close(self) -> None:
        pass

    def _answer(self, name: str, sequence: FakeSequence, message: Message) -> Message:
        strategy, template = sequence.strategy, sequence.template
        match message:
            case ids.NextBlocksRequest(count=count, for_cache=for_cache):
                _require(strategy != "gapless" and not (for_cache and strategy == "ordered"), name)
                block = ids.IdBlock(first=self._count(name, "", count), step=1, count=count)
                return ids.NextBlocksResponse(blocks=[block])
            case ids.NextTextRequest():
                _require(strategy != "gapless", name)
                id = self._count(name, "", 1)
                return ids.NextTextResponse(ids=[ids.IdText(id=id, text=_format(template, id))])
            case ids.ToTextRequest():
                return ids.ToTextResponse(texts=[_format(template, message.ids[0].id)])
            case ids.ParseTextRequest():
                parsed = ids.ScopedId(id=_parse(template, message.texts[0]), scope=message.scope)
                return ids.ParseTextResponse(results=[ids.ParseResult(parsed=parsed)])
        assert isinstance(message, numbers.AssignRequest)
        _require(strategy == "gapless", name)
        if not 1 <= len(message.key.encode()) <= 255:
            raise invalid("a key has 1 to 255 bytes")
        key = (name, message.scope, message.key)
        if key not in self._entries:
            number = self._count(name, message.scope, 1)
            self._entries[key] = numbers.NumberEntry(number=number, text=_format(template, number))
            self._entries[key].assigned_at.GetCurrentTime()
        return numbers.AssignResponse(entry=self._entries[key])

    def _count(self, name: str, scope: str, count: int) -> int:
        self._last[name, scope] += count
        return self._last[name, scope] - count + 1


def _require(allowed: bool, name: str) -> None:
    if not allowed:
        message = f'the call does not apply to the strategy of "{name}"'
        raise TicketdError("WRONG_STRATEGY", message, StatusCode.FAILED_PRECONDITION)


def _format(template: str, id: int) -> str:
    return _TEMPLATE.sub(lambda part: f"{part[1]}{id:0{part[2] or 1}}{part[3]}", template)


def _parse(template: str, text: str) -> int:
    text = text.strip()
    digits = text[template.index("{") : len(text) - len(template.rpartition("}")[2])]
    id = int(digits) if re.fullmatch(r"0*[0-9]{1,19}", digits) else 0
    if not 0 < id < 2**63 or _format(template, id).lower() != text.lower():
        raise TicketdError("INVALID_ID", f"the text does not fit the template {template}")
    return id
