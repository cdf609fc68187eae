from dataclasses import dataclass

from grpc import StatusCode

from ticketd import _clock
from ticketd._errors import TicketdError, closed_error, timeout_error
from ticketd._failover.budget import RetryBudget
from ticketd._failover.connection import CLUSTER_HEADER, Exchange, Headers
from ticketd._failover.refusals import is_callers_own, is_firm, is_lost, is_unreachable, weight_of
from ticketd._failover.route import Route
from ticketd._failover.server import Server
from ticketd._failover.server_list import ServerList
from ticketd._settings import Settings
from ticketd._steps import Steps, Wait
from ticketd._stops import StopCounter
from ticketd._transport import Request

# How often one request may go back to an address, which may be a balancer's.
_REPEATS_AFTER_LOSS = 12
_REPEATS_AFTER_REFUSAL = 3
_REPEATS_AFTER_SILENCE = 20
_LONG_SECONDS = 1.0


@dataclass
class _Attempt:
    server: Server
    exchange: Exchange
    paid: bool
    error: TicketdError | None = None


class HedgedRequest:
    """Gets one answer. It moves on when a server fails, and asks another when one stays silent."""

    def __init__(
        self,
        request: Request,
        route: Route,
        servers: ServerList,
        budget: RetryBudget,
        settings: Settings,
        deadline: float,
    ) -> None:
        self._request, self._route, self._servers = request, route, servers
        self._budget, self._settings, self._deadline = budget, settings, deadline
        self._body = request.message.SerializeToString()
        self._attempts: list[_Attempt] = []
        self._spares = 0
        self._overtaken = False
        """At an earlier look, a silent attempt's address had answered something else."""
        self._started_at = self._hedge_at = _clock.monotonic()
        self._hedge_after = max(settings.hedge_after, min(_LONG_SECONDS, 2 * route.usual_seconds))

    def run(self) -> Steps[bytes]:
        deadline = self._deadline
        self._budget.earn()
        yield from self._servers.prepare(deadline)
        stops, seen_stops = StopCounter(), 0
        try:
            while True:
                if self._servers.closed:
                    raise closed_error()
                if (count := stops.count()) != seen_stops:
                    # Another copy of this process may get the same answers.
                    seen_stops = count
                    self._cancel()
                    self._attempts.clear()
                ended = [one for one in self._pending() if one.exchange.answer.done()]
                for attempt in ended:
                    if self._settle(attempt):
                        return attempt.exchange.answer.result().body
                now = _clock.monotonic()
                if now >= deadline:
                    raise self._error(timed_out=True)
                if ended or not self._attempts:
                    self._move_on()
                elif now >= self._hedge_at:
                    self._hedge(now)
                answers = [one.exchange.answer for one in self._pending()]
                if not answers:
                    raise self._error(timed_out=False)
                yield Wait(answers, min(deadline, self._hedge_at, now + _LONG_SECONDS))
        finally:
            self._cancel()

    def _pending(self) -> list[_Attempt]:
        return [one for one in self._attempts if one.error is None]

    def _attempts_on(self, server: Server) -> list[_Attempt]:
        return [one for one in self._attempts if one.server is server]

    def _cancel(self) -> None:
        for attempt in self._attempts:
            attempt.exchange.cancel()

    def _send(self, server: Server, *, free: bool) -> bool:
        if not free and not self._budget.try_spend():
            return False
        headers: Headers = (("ticketd-working-ms", str(int(self._hedge_after * 1000 / 3))),)
        if token := self._settings.token:
            headers += (("authorization", f"Bearer {token}"),)
        if cluster_id := self._servers.cluster_id:
            headers += ((CLUSTER_HEADER, cluster_id),)
        # An attempt that has to block leaves time for another server.
        seconds = (self._deadline - _clock.monotonic()) / 2
        exchange = server.start(f"/ticketd.v1.{self._request.method}", self._body, headers, seconds)
        self._attempts.append(_Attempt(server, exchange, paid=not free))
        self._hedge_at = _clock.monotonic() + self._hedge_after
        return True

    def _settle(self, attempt: _Attempt) -> bool:
        """Whether its answer is the one."""
        server, connection = attempt.server, attempt.exchange.connection
        answer = attempt.exchange.answer.result()
        error = answer.error
        if error is None or not is_unreachable(error):
            # What a stranger says of a name or a token holds only in its own cluster.
            error = server.heard(connection, answer.cluster_id) or error
        error = error or self._servers.accept(server, answer.cluster_id)
        error = attempt.error = error or self._request.refusal_in(answer.body)
        if error is None:
            server.succeed()
            # One answer from a server that has thawed must not slow the hedges of later calls.
            took = _clock.monotonic() - attempt.exchange.started_at
            self._route.answered(min(took, 2 * self._hedge_after))
            if attempt.paid and len(self._attempts_on(server)) > 1:
                self._budget.earn(1)
            return True
        if is_callers_own(error):
            raise error
        if is_lost(error) or error.reason == "WRONG_CLUSTER":
            server.fail(error.message)
            server.drop(connection)
        else:
            self._route.shun(server)
        return False

    def _unasked(self, servers: list[Server]) -> Server | None:
        return next((one for one in self._route.order(servers) if not self._attempts_on(one)), None)

    def _move_on(self) -> None:
        """Going to a server in good standing only moves load. Anything else adds some."""
        errors = [one.error for one in self._attempts if one.error]
        if server := self._unasked(self._servers.in_use()):
            # A firm refusal is no sign of overload.
            able = server.failure is None and any(map(is_firm, errors))
            if self._send(server, free=not errors or able or self._route.is_promising(server)):
                return
        if self._pending() or self._repeat_after_failure():
            return
        if all(is_unreachable(one) or one.code == StatusCode.UNAVAILABLE for one in errors):
            far = self._unasked([one for one in self._servers.all() if one.fallback])
            if far:
                self._send(far, free=self._route.is_promising(far))

    def _repeat_after_failure(self) -> bool:
        now = _clock.monotonic()
        repeats = len(self._attempts) - len({one.server for one in self._attempts})
        latest = {one.server: one for one in self._attempts}
        for attempt in sorted(latest.values(), key=lambda one: one.exchange.started_at):
            server, error = attempt.server, attempt.error
            if error and is_lost(error) and repeats < _REPEATS_AFTER_LOSS:
                return self._send(server, free=now - server.heard_at < _LONG_SECONDS)
            if (
                error
                and error.code in (StatusCode.UNAVAILABLE, StatusCode.UNIMPLEMENTED)
                and error.reason != "WRONG_CLUSTER"
                and len(self._servers.near()) == 1
                and repeats < _REPEATS_AFTER_REFUSAL
                and now - self._started_at < _LONG_SECONDS
            ):
                if repeats > 0:
                    server.drop(attempt.exchange.connection)
                return self._send(server, free=False)
        return False

    def _patience(self, attempt: _Attempt) -> float:
        """How long it is left alone. A second answer may skip numbers, or waste a small range."""
        timeout = self._deadline - self._started_at
        if attempt.exchange.working:
            return min(5, timeout / 2)
        route = self._route
        connecting = route.may_be_ordered and attempt.exchange.connection.heard_at < 0
        if connecting or (route.max_cached is not None and self._request.count > route.max_cached):
            return min(_LONG_SECONDS, timeout / 4)
        return 0

    def _hedge(self, now: float) -> None:
        self._hedge_at = now + self._hedge_after
        self._servers.start_due_checks()
        pending = self._pending()
        if any(now - one.exchange.started_at < self._patience(one) for one in pending):
            return
        silent = [one for one in pending if one.server.heard_at < one.exchange.started_at]
        for attempt in silent:
            attempt.server.fail("silent")
        # A silent server does no work, so asking another in its place adds no load.
        moves_load = len(silent) == len(pending)
        if server := self._unasked(self._servers.in_use()):
            self._send(server, free=moves_load and self._route.is_promising(server))
        elif any(one.error and is_firm(one.error) for one in self._attempts) and all(
            one.server.down for one in pending
        ):
            raise self._error(timed_out=False)
        else:
            self._repeat_after_silence(pending[-1])

    def _repeat_after_silence(self, attempt: _Attempt) -> None:
        """Only once its address has answered something else: a server may merely have paused."""
        server = attempt.server
        if server.heard_at < attempt.exchange.started_at:
            if self._spares < _REPEATS_AFTER_SILENCE:
                self._spares += 1
                server.open_spare(self._hedge_after / 2)
        elif not self._overtaken:
            self._overtaken = True
        elif len(self._attempts_on(server)) <= _REPEATS_AFTER_SILENCE:
            self._send(server, free=False)

    def _error(self, *, timed_out: bool) -> TicketdError:
        """One error for all the attempts, with the reason of the one that tells the most."""
        said = {one.label: one.failure or "not asked" for one in self._servers.in_use()}
        said |= {
            one.server.label: one.error.message if one.error else "silent" for one in self._attempts
        }
        labels: dict[str, list[str]] = {}
        for label, message in (said | self._servers.unresolved()).items():
            labels.setdefault(message, []).append(label)
        details = "; ".join(f"{', '.join(labels[message])}: {message}" for message in labels)
        errors = [one.error for one in self._attempts if one.error]
        chief = max(errors, key=weight_of, default=None)
        if timed_out and not (chief and is_firm(chief)):
            return timeout_error(details)
        code = chief.code if chief and weight_of(chief) > 0 else StatusCode.UNAVAILABLE
        reason = chief.reason if chief else "NO_SERVER"
        return TicketdError(reason, f"no server could serve the call: {details}", code)
