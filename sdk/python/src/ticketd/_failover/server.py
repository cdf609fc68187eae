import math
import random
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future

from grpc import StatusCode

from ticketd import _clock
from ticketd._errors import TicketdError
from ticketd._failover.connection import Answer, Connection, Exchange, Headers
from ticketd._failover.refusals import is_unreachable
from ticketd._settings import Name, join_address

_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_SERVING = b"\x08\x01"
# Five round trips of 2 s.
_CONNECT_SECONDS = 10.0


class Server:
    """One address: the connection to it, and whether it is in the rotation."""

    def __init__(
        self,
        name: Name,
        ip: str,
        dial: Callable[[], Connection],
        objection_to: Callable[["Server", str | None], TicketdError | None],
    ) -> None:
        self.address = join_address(ip, name.port)
        self.label = self.address if ip == name.host else f"{name} ({ip})"
        self.fallback = name.fallback
        self.failure: str | None = None
        """Why it is out of the rotation."""
        self.down = False
        """It has failed a probe too, so that was no hiccup."""
        self.heard_at = -math.inf
        self.cluster_id: str | None = None
        self._dial, self._objection_to = dial, objection_to
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self._connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._removed = False
        self._probe: Future[bool] | None = None
        self._probe_at = 0.0
        self._probe_pause = 0.1
        self._probe_seconds = 1.0
        self._spare_at = -math.inf

    def start(
        self, path: str, body: bytes, headers: Headers, seconds: float, *, expires: bool = False
    ) -> Exchange:
        with self._lock:
            connection = self._connection = self._connection or self._connect()
            exchange = connection.start(path, body, headers, seconds, expires=expires)
            if self._removed:
                self.drop(connection)
            return exchange

    def heard(self, connection: Connection, cluster_id: str | None) -> TicketdError | None:
        """Notes an answer, if only a refusal. Returns why it must not be used, if it must not."""
        self.heard_at = connection.heard_at = _clock.monotonic()
        self.cluster_id = cluster_id or self.cluster_id
        return self._objection_to(self, cluster_id)

    def succeed(self) -> None:
        with self._lock:
            self.failure, self.down = None, False
            self._probe_pause, self._probe_seconds = 0.1, 1.0

    def fail(self, why: str) -> None:
        """Takes it out of the rotation until it answers a probe, or a call with no other choice."""
        with self._lock:
            if self.failure is None:
                self._probe_at = _clock.monotonic() + self._probe_pause
            self.failure = why

    def drop(self, connection: Connection) -> None:
        """The next call gets a new connection. gRPC's own reconnection may wait for two minutes."""
        with self._lock:
            if connection is self._connection:
                self._connection = None
            connection.retire()

    def probe_if_due(self, now: float) -> None:
        """Probes ride on the client's calls, so an idle client sends none."""
        if self.failure is not None and now >= self._probe_at:
            self.probe()

    def probe(self) -> Future[bool]:
        """Resolves to whether the server answered."""
        with self._lock:
            if self._probe is None or self._probe.done():
                probe = self._probe = Future()
                exchange = self.start(_HEALTH_CHECK, b"", (), self._probe_seconds, expires=True)
                exchange.answer.add_done_callback(
                    lambda done: probe.set_result(self._probed(exchange, done.result()))
                )
            return self._probe

    def open_spare(self, interval: float) -> None:
        """Tries a further connection, which a balancer may lead to a server that is not frozen."""
        with self._lock:
            if self._removed or _clock.monotonic() - self._spare_at < interval:
                return
            self._spare_at = _clock.monotonic()
            exchange = self._connect().start(_HEALTH_CHECK, b"", (), _CONNECT_SECONDS, expires=True)
            exchange.answer.add_done_callback(lambda done: self._spared(exchange, done.result()))

    def remove(self) -> None:
        """Calls that have started go on to their end."""
        with self._lock:
            self._removed = True
            if self._connection:
                self.drop(self._connection)

    def close(self) -> None:
        with self._lock:
            self.remove()
            connections = list(self._connections)
        for connection in connections:
            connection.close()

    def _connect(self) -> Connection:
        connection = self._dial()
        self._connections.add(connection)
        return connection

    def _spared(self, exchange: Exchange, answer: Answer) -> None:
        spare, error = exchange.connection, answer.error
        with self._lock:
            old = self._connection
            reached = error is None or not is_unreachable(error)
            needed = not self._removed and (old is None or old.heard_at < exchange.started_at)
            if reached and not self.heard(spare, answer.cluster_id) and needed:
                self._connection = spare
                if old:
                    old.retire()
            else:
                spare.retire()

    def _probed(self, exchange: Exchange, answer: Answer) -> bool:
        error = answer.error
        if error and is_unreachable(error):
            silent = error.code == StatusCode.DEADLINE_EXCEEDED
            if silent:  # It may only be far away.
                self._probe_seconds = min(_CONNECT_SECONDS, 2 * self._probe_seconds)
            if self.heard_at < exchange.started_at:
                self._back_off(exchange.connection, "silent" if silent else error.message)
            return False
        if objection := self.heard(exchange.connection, answer.cluster_id):
            self._back_off(exchange.connection, objection.message)
        elif error or answer.body == _SERVING:  # A balancer may not route health checks.
            self.succeed()
        else:
            self._back_off(exchange.connection, "it is not ready")
        return True

    def _back_off(self, connection: Connection, why: str) -> None:
        with self._lock:
            self.failure, self.down = why, True
            self._probe_pause = min(2.0, 2 * self._probe_pause)
            self._probe_at = _clock.monotonic() + self._probe_pause * random.uniform(0.5, 1)
            self.drop(connection)
