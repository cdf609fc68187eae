"""The client for asyncio. Its calls are those of `ticketd.Client`, awaited."""

import asyncio
import datetime
import time
from typing import TypeVar

from ticketd import _calls
from ticketd._base import DEFAULT_MAX_SIZE, BaseClient, BasePrefetch
from ticketd._results import Entry, IdText, ParsedId
from ticketd._steps import run_async

__all__ = ["Client", "Prefetch"]

_C = TypeVar("_C", bound="Client")


class Prefetch(BasePrefetch):
    """A cache of one sequence's IDs. Tasks may share it, and a forked child starts it empty."""

    async def next(self, *, timeout: float | None = None) -> int:
        """An ID, at once unless the cache is empty."""
        mark, since, until, pop = self._run
        if mark[0] and since <= time.time() < until:
            try:
                return pop()
            except IndexError:
                pass
        return await run_async(self._take(timeout))


class Client(BaseClient[Prefetch]):
    """Make one for a process, and keep it. It belongs to no one event loop, and survives a fork.

    Every call raises `TicketdError` when it fails. `timeout` is in seconds, and replaces the
    client's own.
    """

    async def next(self, sequence: str, *, timeout: float | None = None) -> int:
        """One ID, fresh from a server."""
        return (await self.next_batch(sequence, 1, timeout=timeout))[0]

    async def next_batch(
        self, sequence: str, count: int, *, timeout: float | None = None
    ) -> list[int]:
        """Up to 1,000,000 IDs, increasing."""
        return await run_async(
            _calls.next_batch(self._transport(), sequence, count, self._deadline(timeout))
        )

    def prefetch(self, sequence: str, *, max_size: int = DEFAULT_MAX_SIZE) -> Prefetch:
        """The sequence's cache. The same arguments give the same cache."""
        key = (sequence, max_size)
        return self._prefetches.get(key) or self._prefetches.setdefault(key, Prefetch(self, *key))

    async def assign(
        self,
        sequence: str,
        *,
        key: str,
        scope: str = "",
        date: datetime.date | None = None,
        timeout: float | None = None,
    ) -> Entry:
        """The key's number in a gapless sequence. The same key always gets the same number."""
        deadline = self._deadline(timeout)
        return await run_async(
            _calls.assign(self._transport(), sequence, key, scope, date, deadline)
        )

    async def next_text(self, sequence: str, *, timeout: float | None = None) -> IdText:
        """One ID, with its text in the sequence's template."""
        return await run_async(
            _calls.next_text(self._transport(), sequence, self._deadline(timeout))
        )

    async def to_text(
        self,
        sequence: str,
        id: int,
        *,
        scope: str = "",
        period: datetime.date | None = None,
        timeout: float | None = None,
    ) -> str:
        """Writes an ID or a number in its sequence's template."""
        deadline = self._deadline(timeout)
        return await run_async(
            _calls.to_text(self._transport(), sequence, id, scope, period, deadline)
        )

    async def parse_text(
        self, sequence: str, text: str, *, scope: str = "", timeout: float | None = None
    ) -> ParsedId:
        """The inverse of `to_text`. A text that is not the sequence's fails with INVALID_ID."""
        deadline = self._deadline(timeout)
        return await run_async(
            _calls.parse_text(self._transport(), sequence, text, scope, deadline)
        )

    async def close(self) -> None:
        """Fails the calls that wait, drops the caches, and ends every thread and connection."""
        await asyncio.to_thread(self._close)

    async def __aenter__(self: _C) -> _C:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
