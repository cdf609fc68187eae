import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from grpc import StatusCode

from ticketd import _clock
from ticketd._calls import range_of
from ticketd._errors import TicketdError, closed_error, log, timeout_error
from ticketd._process import Mark
from ticketd._refill_plan import RefillPlan
from ticketd._steps import Steps, Wait
from ticketd._stops import StopCounter
from ticketd._threads import Threads
from ticketd.v1.id_service_pb2 import NextBlocksResponse

_MAX_RUN = 1024
_RUN_SECONDS = 0.1

Run = tuple[Mark, float, float, Callable[[], int]]
"""IDs that need no lock: pop one while the mark is set and the wall clock is between the two."""


class _Lot(NamedTuple):
    ids: range
    expires_at: float


class Cache:
    """One sequence's IDs in one process. It refills as it is used, and is idle while it is not."""

    def __init__(
        self,
        draw: Callable[[int], NextBlocksResponse],
        max_size: int,
        mark: Mark,
        stops: StopCounter,
        threads: Threads,
        closed: threading.Event,
    ) -> None:
        self._draw, self._mark, self._stops = draw, mark, stops
        self._threads, self._closed = threads, closed
        self._lock = threading.Lock()
        self._plan = RefillPlan(max_size, _clock.monotonic())
        self._lots: deque[_Lot] = deque()
        self._in_lots = 0
        # A deque's pops are thread-safe, with the GIL or without.
        self._run_ids: deque[int] = deque()
        self._run_expires_at = 0.0
        self._put_in_runs = 0
        self._seen_stops = stops.count()
        self._waiting: deque[Future[int]] = deque()
        self._refilling = False
        self._delay = "the servers are silent"
        self.run: Run = (mark, 0, 0, self._run_ids.popleft)

    def take(self, deadline: float) -> Steps[int]:
        with self._lock:
            if self._closed.is_set():
                raise closed_error()
            # Read first: a jump after this ends the run, and one before it counts as a stop.
            wall, now = _clock.wall(), _clock.monotonic()
            self._drop_if_stopped()
            id = self._take(now)
            if id is None:
                self._waiting.append(waiter := Future[int]())
            else:
                until = wall + min(_RUN_SECONDS, self._run_expires_at - now)
                self.run = (self._mark, wall, until, self._run_ids.popleft)
            due = now >= self._plan.retry_at and self._plan.is_due(self._held(), now)
            if (id is None or due) and not self._refilling:
                self._refilling = self._threads.try_start(self._refill)
            if id is not None:
                return id
            no_thread, self._refilling = not self._refilling, True
        try:
            if no_thread:
                self._refill(deadline)
            while not waiter.done():
                if _clock.monotonic() >= deadline:
                    raise timeout_error(f"the prefetch is empty, and {self._delay}")
                yield Wait([waiter], deadline)
            return waiter.result()
        finally:
            with self._lock:
                if not waiter.done():
                    self._waiting.remove(waiter)

    def close(self) -> None:
        with self._lock:
            self._drop_all()
            self._fail_waiting(closed_error())

    def _held(self) -> int:
        return self._in_lots + len(self._run_ids)

    def _take(self, now: float) -> int | None:
        if now >= self._run_expires_at:
            self._put_in_runs -= len(self._run_ids)
            self._run_ids.clear()
        while self._run_ids or self._start_run(now):
            with suppress(IndexError):  # Other threads have emptied it.
                return self._run_ids.popleft()
        return None

    def _start_run(self, now: float) -> bool:
        """A run ends where a refill falls due."""
        while self._lots and now >= self._lots[0].expires_at:
            self._in_lots -= len(self._lots.popleft().ids)
        if not self._lots:
            return False
        ids, expires_at = self._lots.popleft()
        above_low = self._in_lots - self._plan.low_size
        count = min(len(ids), _MAX_RUN, max(1, above_low, self._in_lots // 16))
        if count < len(ids):
            self._lots.appendleft(_Lot(ids[count:], expires_at))
        self._in_lots -= count
        self._put_in_runs += count
        self._run_ids, self._run_expires_at = deque(ids[:count]), expires_at
        return True

    def _drop_if_stopped(self) -> None:
        if (stops := self._stops.count()) != self._seen_stops:
            self._seen_stops = stops
            self._drop_all()

    def _drop_all(self) -> None:
        self._run_ids.clear()
        self._lots.clear()
        self._in_lots = 0

    def _fail_waiting(self, error: TicketdError) -> None:
        while self._waiting:
            # Each thread adds its own traceback.
            self._waiting.popleft().set_exception(TicketdError(*error.args))

    def _refill(self, until: float = math.inf) -> None:
        while True:
            with self._lock:
                now = _clock.monotonic()
                due = now >= self._plan.retry_at and self._plan.is_due(self._held(), now)
                if self._closed.is_set() or now >= until or not (self._waiting or due):
                    self._refilling = False
                    return
                used = self._put_in_runs - len(self._run_ids)
                count = self._plan.begin(used, self._held(), len(self._waiting), now)
                stops = self._stops.count()
            try:
                response = self._draw(count)
            except TicketdError as error:
                self._closed.wait(self._refused(error, count))
            except Exception as error:  # Refills must outlive it.
                self._refused(TicketdError("INTERNAL", repr(error), StatusCode.INTERNAL), count)
            else:
                self._store(response, stops)

    def _refused(self, error: TicketdError, count: int) -> float:
        with self._lock:
            self._delay = f"its last refill got {error}"
            pause = self._plan.refused(error, count, _clock.monotonic())
            if pause is not None:
                return pause
            unheard = not self._waiting and not self._closed.is_set()
            if error.reason != "TIMEOUT":  # Those that wait have timeouts of their own.
                self._fail_waiting(error)
        if unheard:
            log.warning("a prefetch could not refill: %s", error)
        return 0

    def _store(self, response: NextBlocksResponse, stops_before: int) -> None:
        with self._lock:
            self._drop_if_stopped()
            if self._seen_stops != stops_before or self._closed.is_set():
                return
            now = _clock.monotonic()
            self._plan.succeeded(response, now)
            self._delay = "the servers are silent"
            for block in response.blocks:
                self._lots.append(_Lot(range_of(block), now + self._plan.max_age))
                self._in_lots += block.count
            # In turn and before the run opens, or one busy thread could starve the rest.
            while self._waiting and (id := self._take(now)) is not None:
                self._waiting.popleft().set_result(id)
