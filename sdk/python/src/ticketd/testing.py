"""Clients for tests, which need no server."""

from collections.abc import Mapping
from typing import TypeVar

from ticketd import aio
from ticketd._base import BaseClient
from ticketd._client import Client, Prefetch
from ticketd._fake.definition import Definition
from ticketd._fake.rules import check_template
from ticketd._fake.server import FakeServer
from ticketd._fake.template import Template
from ticketd._transport import Transport

__all__ = ["AsyncFakeClient", "FakeClient", "FakeSequence"]

_P = TypeVar("_P")


class FakeSequence(Definition):
    """The options of `ticketd sequence create`. A template may have any token but the secrets.

    It counts from `start` with no gaps, whatever its strategy. Its today is the test's.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.template is not None:
            check_template(Template(self))


class _Fake(BaseClient[_P]):
    def __init__(self, sequences: Mapping[str, FakeSequence]) -> None:
        super().__init__(["fake.invalid"])
        self._server = FakeServer(sequences)

    def set_outage(self, on: bool) -> None:
        """While it is on, every call that needs a server fails at once with NO_SERVER."""
        self._server.outage = on

    def _open_transport(self, *_: object, **__: object) -> Transport:
        return self._server


class FakeClient(_Fake[Prefetch], Client):
    """A `ticketd.Client` that has these sequences, and no others."""


class AsyncFakeClient(_Fake[aio.Prefetch], aio.Client):
    """A `ticketd.aio.Client` that has these sequences, and no others."""
