"""What the client for threads and the one for asyncio share."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from ticketd import _clock
from ticketd._arguments import check_name
from ticketd._cache import Run
from ticketd._errors import closed_error
from ticketd._failover.transport import Failover
from ticketd._process import Process, current_process
from ticketd._session import Session
from ticketd._settings import Settings, Tls, check_header, check_seconds, invalid, parse_names
from ticketd._steps import Steps
from ticketd._threads import Threads
from ticketd._transport import Transport

DEFAULT_MAX_SIZE = 10_000_000

# A child never frees what it has inherited: closing a channel would close its parent's too.
_inherited: list[Session] = []


P = TypeVar("P")


class BaseClient(Generic[P]):
    def __init__(
        self,
        servers: Sequence[str],
        *,
        fallback_servers: Sequence[str] = (),
        token: str | None = None,
        tls: Tls | bool | None = None,
        cluster_id: str | None = None,
        timeout: float = 5.0,
        hedge_after: float = 0.1,
    ) -> None:
        """Checks its arguments. It connects at the first call.

        Args:
            servers: Each is HOST:PORT. A name with several addresses counts as that many servers.
            fallback_servers: Used only while none of `servers` answers.
            token: A caller's token.
            tls: True to trust gRPC's own authorities.
            cluster_id: The only cluster to use. Default: the one that answers first.
            timeout: The most seconds that a call takes, failover included.
            hedge_after: The seconds that a server may be silent before another is asked too.
        """
        if not isinstance(tls, Tls | bool | None):
            raise invalid("tls is True, or a ticketd.Tls")
        self._settings = Settings(
            parse_names(servers, fallback=False) + parse_names(fallback_servers, fallback=True),
            check_header("token", token),
            Tls() if tls is True else tls or None,
            check_header("cluster_id", cluster_id and cluster_id.lower()),
            check_seconds("hedge_after", hedge_after),
        )
        self._timeout = check_seconds("timeout", timeout)
        self._prefetches: dict[tuple[str, int], P] = {}
        self._closed = False
        self._session: Session | None = None

    @property
    def cluster_id(self) -> str | None:
        """The cluster in use. Once it is known, it never changes."""
        return self._session.transport.cluster_id() if self._session else self._settings.cluster_id

    def _open_transport(
        self, process: Process, threads: Threads, cluster_id: str | None
    ) -> Transport:
        settings = replace(self._settings, cluster_id=cluster_id or self._settings.cluster_id)
        return Failover(settings, process, threads)

    def _own_session(self) -> Session:
        process = current_process()
        with process.lock:
            if self._closed:
                raise closed_error()
            session = self._session
            if session is None or session.process is not process:
                if session:
                    _inherited.append(session)
                session = self._session = Session(
                    process, self._open_transport, self._timeout, session
                )
            return session

    def _transport(self) -> Transport:
        return self._own_session().transport

    def _seconds(self, timeout: float | None) -> float:
        return self._timeout if timeout is None else check_seconds("timeout", timeout)

    def _deadline(self, timeout: float | None) -> float:
        return _clock.monotonic() + self._seconds(timeout)

    def _close(self) -> None:
        process = current_process()
        with process.lock:
            self._closed = True
        if self._session and self._session.process is process:
            self._session.close()
        elif self._session:
            _inherited.append(self._session)


class BasePrefetch:
    def __init__(self, client: BaseClient[Any], sequence: str, max_size: int) -> None:
        check_name(sequence)
        if not (isinstance(max_size, int) and 1 <= max_size <= 10**9):
            raise invalid(f"max_size must be from 1 to 1,000,000,000; got {max_size!r}")
        self._client, self._sequence, self._max_size = client, sequence, max_size
        self._run: Run = (current_process().mark, 0, 0, deque[int]().popleft)

    def _take(self, timeout: float | None) -> Steps[int]:
        cache = self._client._own_session().cache(self._sequence, self._max_size)
        id = yield from cache.take(self._client._deadline(timeout))
        self._run = cache.run
        return id
