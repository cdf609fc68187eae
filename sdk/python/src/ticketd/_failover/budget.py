import threading

from ticketd import _clock

_MAX_TOKENS = 50.0


class RetryBudget:
    """Bounds attempts that add load: a burst of 50, then one for ten requests, and 5 a second."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tokens = _MAX_TOKENS
        self._at = _clock.monotonic()

    def earn(self, tokens: float = 0.1) -> None:
        with self._lock:
            self._tokens = min(_MAX_TOKENS, self._tokens + tokens)

    def try_spend(self) -> bool:
        with self._lock:
            now = _clock.monotonic()
            self._tokens = min(_MAX_TOKENS, self._tokens + 5 * max(0, now - self._at))
            self._at = now
            if self._tokens < 1:
                return False
            self._tokens -= 1
            return True
