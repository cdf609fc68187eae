import datetime
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ticketd import _calls, _clock, _numbers
from ticketd._arguments import Document, Key
from ticketd._base import DEFAULT_MAX_SIZE, BaseClient, BasePrefetch
from ticketd._batch import assign_batch
from ticketd._errors import TicketdError
from ticketd._results import Entry, IdText, ParsedId
from ticketd._steps import run

_C = TypeVar("_C", bound="Client")


class Prefetch(BasePrefetch):
    """A cache of one sequence's IDs. Threads may share it, and a forked child starts it empty."""

    def next(self, *, timeout: float | None = None) -> int:
        """An ID, at once unless the cache is empty."""
        mark, since, until, pop = self._run
        if mark[0] and since <= _clock.wall() < until:
            try:
                return pop()
            except IndexError:
                pass
        return run(self._take(timeout))


class Client(BaseClient[Prefetch]):
    """Make one for a process, and keep it. Threads may share it, and it may be made before a fork.

    Every call raises `TicketdError` when it fails. `timeout` is in seconds, and replaces the
    client's own.
    """

    def next(self, sequence: str, *, timeout: float | None = None) -> int:
        """One ID, fresh from a server."""
        return self.next_batch(sequence, 1, timeout=timeout)[0]

    def next_batch(self, sequence: str, count: int, *, timeout: float | None = None) -> list[int]:
        """Up to 1,000,000 IDs, increasing."""
        return run(_calls.next_batch(self._transport(), sequence, count, self._deadline(timeout)))

    def prefetch(self, sequence: str, *, max_size: int = DEFAULT_MAX_SIZE) -> Prefetch:
        """The sequence's cache. The same arguments give the same cache."""
        key = (sequence, max_size)
        return self._prefetches.get(key) or self._prefetches.setdefault(key, Prefetch(self, *key))

    def assign(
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
        return run(_numbers.assign(self._transport(), sequence, document, deadline))

    def assign_batch(
        self, sequence: str, documents: Iterable[Document], *, timeout: float | None = None
    ) -> list[Entry | TicketdError]:
        """An entry or an error for each document, in order. Repeat the batch to finish it.

        It waits for a quota. `timeout` is for each request, of up to 1,000 documents.
        """
        seconds = self._seconds(timeout)
        return run(assign_batch(self._transport(), sequence, documents, seconds))

    def last_number(
        self,
        sequence: str,
        *,
        scope: Key = "",
        date: datetime.date | None = None,
        timeout: float | None = None,
    ) -> Entry:
        """The scope's highest entry in the period of `date` or of today, or UNKNOWN_NUMBER."""
        deadline = self._deadline(timeout)
        return run(_numbers.last(self._transport(), sequence, scope, date, deadline))

    def find_number(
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
        return run(_numbers.find(self._transport(), sequence, key, number, scope, date, deadline))

    def list_numbers(
        self,
        sequence: str,
        *,
        scope: Key | None = None,
        date: datetime.date | None = None,
        timeout: float | None = None,
    ) -> Iterator[Entry]:
        """The entries by scope, period and number: all, or those of a scope or of a date's period.

        `timeout` is for each page, of up to 1,000 entries.
        """
        token: str | None = ""
        while token is not None:
            page = _numbers.page(
                self._transport(), sequence, scope, date, token, self._deadline(timeout)
            )
            entries, token = run(page)
            yield from entries

    def next_text(self, sequence: str, *, timeout: float | None = None) -> IdText:
        """One ID, with its text in the sequence's template."""
        return run(_calls.next_text(self._transport(), sequence, self._deadline(timeout)))

    def to_text(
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
        return run(_calls.to_text(self._transport(), sequence, id, scope, period, date, deadline))

    def parse_text(
        self, sequence: str, text: str, *, scope: Key = "", timeout: float | None = None
    ) -> ParsedId:
        """The inverse of `to_text`. A text that is not the sequence's fails with INVALID_ID."""
        deadline = self._deadline(timeout)
        return run(_calls.parse_text(self._transport(), sequence, text, scope, deadline))

    def close(self) -> None:
        """Fails the calls that wait, drops the caches, and ends every thread and connection."""
        self._close()

    def __enter__(self: _C) -> _C:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
