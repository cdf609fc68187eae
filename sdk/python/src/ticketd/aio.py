"""The client for asyncio. Its calls are those of `ticketd.Client`, awaited."""

import asyncio
import datetime
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import Future
from typing import TypeVar

from ticketd import _calls, _clock, _numbers
from ticketd._arguments import Document, Key
from ticketd._base import DEFAULT_MAX_SIZE, BaseClient, BasePrefetch
from ticketd._batch import assign_batch
from ticketd._errors import TicketdError
from ticketd._results import Entry, IdText, ParsedId
from ticketd._steps import run_async
from ticketd._threads import Threads

__all__ = ["Client", "Prefetch"]

_C = TypeVar("_C", bound="Client")


class Prefetch(BasePrefetch):
    """A cache of one sequence's IDs. Tasks may share it, and a forked child starts it empty."""

    async def next(self, *, timeout: float | None = None) -> int:
        """An ID, at once unless the cache is empty."""
        mark, since, until, pop = self._run
        if mark[0] and since <= _clock.wall() < until:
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
        key: Key,
        scope: Key = "",
        date: datetime.date | None = None,
        timeout: float | None = None,
    ) -> Entry:
        """The key's number in a gapless sequence. The same key always gets the same number."""
        document, deadline = Document(key, scope, date), self._deadline(timeout)
        return await run_async(_numbers.assign(self._transport(), sequence, document, deadline))

    async def assign_batch(
        self, sequence: str, documents: Iterable[Document], *, timeout: float | None = None
    ) -> list[Entry | TicketdError]:
        """An entry or an error for each document, in order. Repeat the batch to finish it.

        It waits for a quota. `timeout` is for each request, of up to 1,000 documents.
        """
        seconds = self._seconds(timeout)
        return await run_async(assign_batch(self._transport(), sequence, documents, seconds))

    async def last_number(
        self,
        sequence: str,
        *,
        scope: Key = "",
        date: datetime.date | None = None,
        timeout: float | None = None,
    ) -> Entry:
        """The scope's highest entry in the period of `date` or of today, or UNKNOWN_NUMBER."""
        deadline = self._deadline(timeout)
        return await run_async(_numbers.last(self._transport(), sequence, scope, date, deadline))

    async def find_number(
        self,
        sequence: str,
        *,
        key: Key | None = None,
        number: int | None = None,
        scope: Key = "",
        date: datetime.date | None = None,
        timeout: float | None = None,
    ) -> Entry:
        """The entry of a key, or of a number in the period of `date`, or UNKNOWN_NUMBER."""
        deadline = self._deadline(timeout)
        return await run_async(
            _numbers.find(self._transport(), sequence, key, number, scope, date, deadline)
        )

    async def list_numbers(
        self,
        sequence: str,
        *,
        scope: Key | None = None,
        date: datetime.date | None = None,
        timeout: float | None = None,
    ) -> AsyncIterator[Entry]:
        """The entries by scope, period and number: all, or those of a scope or of a date's period.

        `timeout` is for each page, of up to 1,000 entries.
        """
        token: str | None = ""
        while token is not None:
            page = _numbers.page(
                self._transport(), sequence, scope, date, token, self._deadline(timeout)
            )
            entries, token = await run_async(page)
            for entry in entries:
                yield entry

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
        scope: Key = "",
        period: datetime.date | None = None,
        date: datetime.date | None = None,
        timeout: float | None = None,
    ) -> str:
        """Writes an ID or a number in its sequence's template. `date` is the document's."""
        deadline = self._deadline(timeout)
        return await run_async(
            _calls.to_text(self._transport(), sequence, id, scope, period, date, deadline)
        )

    async def parse_text(
        self, sequence: str, text: str, *, scope: Key = "", timeout: float | None = None
    ) -> ParsedId:
        """The inverse of `to_text`. A text that is not the sequence's fails with INVALID_ID."""
        deadline = self._deadline(timeout)
        return await run_async(
            _calls.parse_text(self._transport(), sequence, text, scope, deadline)
        )

    async def close(self) -> None:
        """Fails the calls that wait, drops the caches, and ends every thread and connection."""
        closed = Future[None]()

        def close() -> None:
            try:
                self._close()
            finally:
                closed.set_result(None)

        # The loop's executor takes no work in an `atexit` handler.
        if not Threads().try_start(close):
            close()
        await asyncio.shield(asyncio.wrap_future(closed))

    async def __aenter__(self: _C) -> _C:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
