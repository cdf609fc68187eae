"""The part of a client that belongs to one process."""

import threading
from functools import partial
from typing import Protocol

from ticketd import _clock
from ticketd._cache import Cache
from ticketd._calls import draw
from ticketd._errors import closed_error
from ticketd._process import Process
from ticketd._steps import run
from ticketd._stops import StopCounter
from ticketd._threads import Threads
from ticketd._transport import Transport
from ticketd.v1.id_service_pb2 import NextBlocksResponse


class OpenTransport(Protocol):
    def __call__(self, process: Process, threads: Threads, cluster_id: str | None) -> Transport: ...


class Session:
    def __init__(
        self,
        process: Process,
        open_transport: OpenTransport,
        timeout: float,
        parent: "Session | None",
    ) -> None:
        self.process = process
        self._threads = Threads()
        # A forked child keeps to its parent's cluster.
        cluster_id = parent.transport.cluster_id() if parent else None
        self.transport: Transport = open_transport(process, self._threads, cluster_id)
        self._timeout = timeout
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._stops = StopCounter()
        self._caches: dict[tuple[str, int], Cache] = {}

    def cache(self, sequence: str, max_size: int) -> Cache:
        with self._lock:
            if self._closed.is_set():
                raise closed_error()
            if not self._caches:
                self._threads.try_start(partial(self._stops.tick_until, self._closed))
            key = (sequence, max_size)
            if key not in self._caches:
                refill, mark = partial(self._refill, sequence), self.process.mark
                self._caches[key] = Cache(
                    refill, max_size, mark, self._stops, self._threads, self._closed
                )
            return self._caches[key]

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        for cache in self._caches.values():
            cache.close()
        self.transport.close()
        self._threads.join()

    def _refill(self, sequence: str, count: int) -> NextBlocksResponse:
        deadline = _clock.monotonic() + self._timeout
        return run(draw(self.transport, sequence, count, deadline, for_cache=True))
