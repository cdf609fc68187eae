import threading

from ticketd import _clock

_JUMP_SECONDS = 10.0


class StopCounter:
    """Counts the times that this process was stopped, if it is asked every second or so.

    A process whose clocks have jumped may be one of several that run from one image of its memory.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wall, self._monotonic = _clock.wall(), _clock.monotonic()
        self._count = 0

    def count(self) -> int:
        with self._lock:
            wall, monotonic = _clock.wall(), _clock.monotonic()
            if max(abs(wall - self._wall), abs(monotonic - self._monotonic)) > _JUMP_SECONDS:
                self._count += 1
            self._wall, self._monotonic = wall, monotonic
            return self._count

    def tick_until(self, closed: threading.Event) -> None:
        """Being idle is not being stopped."""
        while not closed.wait(1):
            self.count()
