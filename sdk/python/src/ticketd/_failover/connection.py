"""All use of gRPC."""

import math
import sys
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc
import grpc.experimental.gevent

from ticketd import _clock
from ticketd._errors import TicketdError, closed_error
from ticketd._process import Process
from ticketd._settings import Name, Tls, join_address
from ticketd._threads import Threads

CLUSTER_HEADER = "ticketd-cluster"

Headers = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Answer:
    body: bytes = b""
    error: TicketdError | None = None
    cluster_id: str | None = None


class Connection:
    """A channel to one address. It opens with its first call."""

    def __init__(
        self, name: Name, ip: str, tls: Tls | None, process: Process, threads: Threads
    ) -> None:
        self.process = process
        self.heard_at = -math.inf
        self._closed = False
        self._name, self._ip, self._tls, self._threads = name, ip, tls, threads
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._exchanges: set[Exchange] = set()
        self._retired = False

    def start(
        self, path: str, body: bytes, headers: Headers, seconds: float, *, expires: bool = False
    ) -> "Exchange":
        """It ends after `seconds` if it `expires`, or if it has to block its caller."""
        exchange = Exchange(self)

        def run(blocks_for: float | None = None) -> None:
            with self.process.inside_grpc(exchange.cancel_now):
                answer = exchange.make(self._open(), path, body, headers, blocks_for)
            with self._lock:
                self._exchanges.discard(exchange)
            exchange.answer.set_result(answer)
            self._close_if_unused()

        with self._lock:
            self._exchanges.add(exchange)
        # grpcio tells of early headers only by ending a call that blocks, so each takes a thread.
        if not self._threads.try_start(run):
            run(blocks_for=seconds)
        elif expires:
            self._threads.try_start(partial(exchange.expire_after, seconds))
        return exchange

    def retire(self) -> None:
        """It closes once its calls have ended."""
        self._retired = True
        self._close_if_unused()

    def close(self) -> None:
        self.retire()
        with self._lock:
            exchanges = list(self._exchanges)
        for exchange in exchanges:
            exchange.cancel()

    def _close_if_unused(self) -> None:
        with self._lock:
            if self._closed or not self._retired or self._exchanges:
                return
            self._closed = True
        if self._channel:
            with self.process.inside_grpc():
                self._close_channel()

    def _close_channel(self) -> None:
        self.process.closers.discard(self._close_channel)
        with self._lock:
            channel, self._channel = self._channel, None
        if channel:
            channel.close()

    def _open(self) -> grpc.Channel | None:
        with self._lock:
            if self._channel is None and not self._closed:
                self._channel = self._dial()
            return self._channel

    def _dial(self) -> grpc.Channel:
        monkey = sys.modules.get("gevent.monkey")
        if monkey and monkey.is_module_patched("threading"):
            # Threads are then greenlets, and one that waited inside gRPC would stop them all.
            grpc.experimental.gevent.init_gevent()
            # It then has a thread waiting while a channel is open, and a child could never exit.
            self.process.closers.add(self._close_channel)
        tls, port = self._tls, self._name.port
        host = (tls and tls.server_name) or self._name.host
        target = f"ipv{6 if ':' in self._ip else 4}:{join_address(self._ip, port)}"
        options: list[tuple[str, Any]] = [
            ("grpc.default_authority", join_address(host, port)),
            # Otherwise a new channel would get an old one's connection, even a parent process's.
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.enable_http_proxy", 0),
            # Requests retry by themselves, and gRPC's retry layer holds a call's headers back.
            ("grpc.enable_retries", 0),
            # A second's worth of a layout with one ID a millisecond fits.
            ("grpc.max_receive_message_length", 8 << 20),
        ]
        if tls is None:
            return grpc.insecure_channel(target, options)
        credentials = grpc.ssl_channel_credentials(tls.ca, tls.key, tls.cert)
        options.append(("grpc.ssl_target_name_override", host))
        return grpc.secure_channel(target, credentials, options)


class Exchange:
    """One request on one connection."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.started_at = _clock.monotonic()
        self.answer: Future[Answer] = Future()
        self.working = False
        """Headers have come before the answer: the server is alive, and waits for its nodes."""
        self._call: Any = None
        self._cancelled = False
        self._expired = False

    def expire_after(self, seconds: float) -> None:
        """gRPC's own timeouts count from `time.time()`, which a test may have frozen."""
        if wait([self.answer], seconds).not_done:
            self._expired = True
            self.cancel()

    def cancel(self) -> None:
        if not self.answer.done():
            with self.connection.process.inside_grpc():
                self.cancel_now()

    def cancel_now(self) -> None:
        self._cancelled = True
        if call := self._call:
            call.cancel()

    def make(
        self,
        channel: grpc.Channel | None,
        path: str,
        body: bytes,
        headers: Headers,
        blocks_for: float | None,
    ) -> Answer:
        if channel is None:
            return Answer(error=closed_error())
        cluster_id = None
        try:
            if blocks_for is not None:
                # grpcio needs a thread of its own for any other kind of call.
                unary: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(path)
                answer, ended = unary.with_call(body, blocks_for, headers)
                said: dict[str, Any] = dict(ended.initial_metadata())
                return Answer(answer, None, said.get(CLUSTER_HEADER))
            # The same on the wire as a unary call, which would hold the headers back until its end.
            method: grpc.UnaryStreamMultiCallable[bytes, bytes] = channel.unary_stream(path)
            self._call = call = method(body, None, headers)
            if self._cancelled:
                self._call.cancel()
            cluster_id = dict(self._call.initial_metadata() or ()).get(CLUSTER_HEADER)
            self.working = cluster_id is not None
            return Answer(b"".join(call), None, cluster_id)
        except grpc.RpcError as failure:
            trailers: dict[str, Any] = dict(failure.trailing_metadata() or ())  # type: ignore[arg-type]
            code = grpc.StatusCode.DEADLINE_EXCEEDED if self._expired else failure.code()
            error = _error_of(code, failure.details() or "", trailers)
            return Answer(b"", error, cluster_id or trailers.get(CLUSTER_HEADER))
        finally:
            self._call = None


def _error_of(code: grpc.StatusCode, details: str, trailers: dict[str, str]) -> TicketdError:
    """A status without a reason did not come from ticketd, but from gRPC or a balancer."""
    if code == grpc.StatusCode.UNIMPLEMENTED:
        details += ". This call needs servers of a later release"
    max_count = trailers.get("ticketd-max-count", "")
    retry_ms = trailers.get("ticketd-retry-after-ms", "")
    return TicketdError(
        trailers.get("ticketd-reason", "NO_SERVER"),
        details,
        code,
        int(max_count) if max_count.isdecimal() else None,
        int(retry_ms) / 1000 if retry_ms.isdecimal() else None,
    )
