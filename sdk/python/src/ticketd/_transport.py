"""What stands between a client's calls and either the servers or the fake."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from google.protobuf.message import Message

from ticketd._errors import TicketdError
from ticketd._steps import Steps

M = TypeVar("M", bound=Message)


@dataclass(frozen=True)
class Request:
    method: str
    """Such as "IdService/NextBlocks"."""
    message: Message
    sequence: str
    count: int = 0
    """How many IDs an answer spends."""
    refusal_in: Callable[[bytes], TicketdError | None] = lambda _: None
    """Why an answer is of no use, so that another server is asked."""


class Transport(Protocol):
    def call(self, request: Request, response_type: type[M], deadline: float) -> Steps[M]: ...

    def cluster_id(self) -> str | None: ...

    def close(self) -> None: ...
