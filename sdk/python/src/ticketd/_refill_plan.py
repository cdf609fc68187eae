import math
import random

from ticketd._calls import MAX_COUNT
from ticketd._errors import TicketdError
from ticketd.v1.id_service_pb2 import NextBlocksResponse

# The fewest IDs to hold, and the most before a server has said how large the range is.
_MIN_SIZE = 100
_AHEAD_SECONDS = 10.0
_MIN_SPAN_SECONDS = 0.1
_HALF_LIFE_SECONDS = 10.0


class RefillPlan:
    """When a cache refills, and with how many IDs."""

    def __init__(self, max_size: int, now: float) -> None:
        self.low_size = 0
        """A refill is due once the cache holds no more than this."""
        self.max_age = math.inf
        self.retry_at = 0.0
        self._max_size = max_size
        self._max_cached = _MIN_SIZE
        self._max_count = MAX_COUNT
        """What the sequence or a quota gives at once."""
        self._fitting_count = MAX_COUNT
        """Halved by each refill that is too large for what is left of the range or the quota."""
        self._target = 0
        self._aging_at = math.inf
        self._pause = 0.1
        self._rate, self._sampled_used, self._sampled_at = 0.0, 0, now

    def is_due(self, held: int, now: float) -> bool:
        return held <= self.low_size or now >= self._aging_at

    def begin(self, used: int, held: int, waiting: int, now: float) -> int:
        """How many IDs to ask for."""
        wanted = self._sample_rate(used, now) * min(_AHEAD_SECONDS, self.max_age / 2)
        most = min(self._max_size, self._max_cached)
        self._target = min(most, max(_MIN_SIZE, math.ceil(wanted)))
        kept = 0 if now >= self._aging_at else held
        top_up = min(most - kept, max(self._target - kept, self._target // 2))
        return max(1, min(top_up + waiting, self._max_count, self._fitting_count))

    def succeeded(self, response: NextBlocksResponse, now: float) -> None:
        limited = response.HasField("max_cached")
        self._max_cached = max(1, response.max_cached) if limited else self._max_size
        self._fitting_count = min(MAX_COUNT, 2 * self._fitting_count)
        self.max_age = response.max_age_ms / 1000 or math.inf
        self.low_size = min(self._target, self._max_cached) // 2
        self._aging_at = now + self.max_age / 2
        self._pause, self.retry_at = 0.1, 0

    def refused(self, error: TicketdError, count: int, now: float) -> float | None:
        """The seconds after which to ask again, or None if the refill has failed."""
        if error.max_count and error.max_count < count:
            # That many take a whole second, which is all of a Snowflake ID's time in a cache.
            self._max_count = max(1, error.max_count // 2)
            return 0
        if error.reason == "QUOTA_EXCEEDED":
            self._fitting_count = max(1, count // 2)
            return error.retry_after or 0.1
        if error.reason == "SEQUENCE_EXHAUSTED" and count > 1:
            self._fitting_count = count // 2
            return 0
        self.retry_at = now + self._pause * random.uniform(0.5, 1)
        self._pause = min(1.0, 2 * self._pause)
        return None

    def _sample_rate(self, used: int, now: float) -> float:
        """It rises at once and falls slowly: running dry costs a wait, and a surplus only a gap."""
        span = max(0.0, now - self._sampled_at)
        recent = (used - self._sampled_used) / max(span, _MIN_SPAN_SECONDS)
        rate = max(recent, self._rate * math.pow(0.5, span / _HALF_LIFE_SECONDS))
        if span >= _MIN_SPAN_SECONDS:
            self._rate, self._sampled_used, self._sampled_at = rate, used, now
        return rate
