import hashlib
import random

from ticketd import _clock
from ticketd._failover.server import Server

_SHUN_SECONDS = 1.0


def score(sequence: str, address: str) -> bytes:
    """Rendezvous hashing. The clients of all languages and releases must agree on it."""
    return hashlib.sha256(f"{sequence} {address}".encode()).digest()[:6]


class Route:
    """What has been learnt of one sequence. A server that refuses it may serve the others."""

    def __init__(self, sequence: str) -> None:
        self._sequence = sequence
        self.may_be_ordered = True
        self.max_cached: int | None = None
        self.usual_seconds = 0.0
        self._turn = random.randrange(1 << 20)
        self._shunned_until: dict[str, float] = {}

    def order(self, servers: list[Server]) -> list[Server]:
        """The likeliest to serve come first."""
        if self.may_be_ordered:
            # Servers that draw it at once would race each other.
            servers = sorted(
                servers, key=lambda one: score(self._sequence, one.address), reverse=True
            )
        else:
            self._turn += 1
            at = self._turn % max(1, len(servers))
            servers = servers[at:] + servers[:at]
        return sorted(
            servers,
            key=lambda one: (one.failure is not None, not self.is_promising(one), one.fallback),
        )

    def is_promising(self, server: Server) -> bool:
        shunned = _clock.monotonic() < self._shunned_until.get(server.address, 0)
        return server.failure is None and not shunned

    def shun(self, server: Server) -> None:
        now = _clock.monotonic()
        kept = {address: until for address, until in self._shunned_until.items() if until > now}
        self._shunned_until = {**kept, server.address: now + _SHUN_SECONDS}

    def answered(self, seconds: float) -> None:
        self.usual_seconds += (seconds - self.usual_seconds) / 8
