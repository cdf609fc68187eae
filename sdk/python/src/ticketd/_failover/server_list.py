import ipaddress
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from grpc import StatusCode

from ticketd import _clock
from ticketd._errors import TicketdError, log
from ticketd._failover.connection import Connection
from ticketd._failover.server import Server
from ticketd._process import Process
from ticketd._settings import Name, Settings
from ticketd._steps import Steps, Wait
from ticketd._threads import Threads

_MAX_ADDRESSES = 256


@dataclass
class _Listed:
    name: Name
    servers: dict[str, Server] = field(default_factory=dict)
    """By IP address. They are kept when a later lookup fails: they may well outlive the DNS."""
    failure: str = "its name is being looked up"
    lookup: Future[bool] | None = None
    looked_up_at: float | None = None


class ServerList:
    """The servers behind a list of names, and the one cluster that they may be of.

    Two clusters give out the same IDs. A stranger is a server that answers for another one.
    """

    def __init__(self, settings: Settings, process: Process, threads: Threads) -> None:
        self.cluster_id = settings.cluster_id
        self.closed = False
        self._settings, self._process, self._threads = settings, process, threads
        self._lock = threading.RLock()
        self._reported: set[str] = set()
        self._listed = [_Listed(name) for name in settings.names]
        self._names: list[_Listed] = []
        for listed in self._listed:
            try:
                ipaddress.ip_address(listed.name.host)
                self._set_addresses(listed, [listed.name.host])
            except ValueError:
                self._names.append(listed)

    def all(self) -> list[Server]:
        return [server for listed in self._listed for server in listed.servers.values()]

    def near(self) -> list[Server]:
        return [server for server in self.all() if not server.fallback]

    def in_use(self) -> list[Server]:
        """Fallback servers count only while all the others are down."""
        near = self.near()
        return self.all() if all(server.down for server in near) else near

    def unresolved(self) -> dict[str, str]:
        return {str(one.name): one.failure for one in self._names if not one.servers}

    def start_due_checks(self) -> None:
        now = _clock.monotonic()
        servers = self.in_use()
        for server in servers:
            server.probe_if_due(now)
        # The name of a failing server may be about to point elsewhere.
        interval = 1 if any(server.failure for server in servers) else 5
        with self._lock:
            for listed in self._names:
                last = listed.looked_up_at
                due = last is None or now - last >= (interval if listed.servers else 0.1)
                if due and (listed.lookup is None or listed.lookup.done()):
                    listed.lookup = Future()
                    look_up = partial(self._look_up, listed, listed.lookup)
                    if not self._threads.try_start(look_up):
                        look_up()

    def prepare(self, deadline: float) -> Steps[None]:
        """Waits until there are addresses, and until they have said their cluster."""
        self.start_due_checks()
        if self._names:
            known = bool(self.near())
            new = [one for one in self._names if one.looked_up_at is None or not known]
            near = [one.lookup for one in new if one.lookup and not one.name.fallback]
            if not (known and self.cluster_id):
                yield from self._gather(near, deadline, known)
            if not self.all():
                yield from self._gather([one.lookup for one in new if one.lookup], deadline)
        if self.cluster_id is None and len(servers := self.near()) > 1:
            yield from self._call_roll(servers, deadline)

    def accept(self, server: Server, cluster_id: str | None) -> TicketdError | None:
        """The first answer that is used settles the cluster for good."""
        if cluster_id is None:
            return _wrong_cluster("its answer names no cluster. A balancer must pass headers on")
        with self._lock:
            self.cluster_id = self.cluster_id or cluster_id
        return self._objection_to(server, cluster_id)

    def close(self) -> None:
        with self._lock:
            self.closed = True
        for server in self.all():
            server.close()

    def _objection_to(self, server: Server, cluster_id: str | None) -> TicketdError | None:
        if self.cluster_id is None or cluster_id in (None, self.cluster_id):
            return None
        message = (
            f"it is of cluster {cluster_id}, and this client keeps to cluster {self.cluster_id}. "
            "Correct the list of servers"
        )
        if server.label not in self._reported:
            self._reported.add(server.label)
            log.warning("the server %s is left out: %s", server.label, message)
        return _wrong_cluster(message)

    def _call_roll(self, servers: list[Server], deadline: float) -> Steps[None]:
        probes = [server.probe() for server in servers]
        yield from self._gather(probes, deadline)
        sides: dict[str, list[str]] = {}
        for server, probe in zip(servers, probes, strict=True):
            if not probe.done():
                server.fail("silent")
            elif probe.result() and server.cluster_id:
                sides.setdefault(server.cluster_id, []).append(server.label)
        with self._lock:
            if self.cluster_id is None and len(sides) > 1:
                told = "; ".join(f"cluster {id} has {', '.join(sides[id])}" for id in sides)
                raise _wrong_cluster(
                    f"the servers are of different clusters, which give out the same IDs: {told}. "
                    "List the servers of one cluster, or set cluster_id"
                )
            self.cluster_id = self.cluster_id or next(iter(sides), None)

    def _gather(
        self, futures: Sequence[Future[bool]], until: float, one_is_in: bool = False
    ) -> Steps[None]:
        """Waits for all of them, but not for long once one has succeeded."""
        while (pending := [one for one in futures if not one.done()]) and not self.closed:
            now = _clock.monotonic()
            if one_is_in or any(one.done() and one.result() for one in futures):
                until = min(until, now + self._settings.hedge_after)
            if now >= until:
                return
            yield Wait(pending, min(until, now + 1))

    def _look_up(self, listed: _Listed, done: Future[bool]) -> None:
        try:
            found = socket.getaddrinfo(listed.name.host, None, type=socket.SOCK_STREAM)
            self._set_addresses(listed, sorted({str(address[0]) for *_, address in found}))
        except (OSError, UnicodeError) as error:
            listed.failure = f"its name cannot be looked up ({error})"
        listed.looked_up_at = _clock.monotonic()
        done.set_result(bool(listed.servers))

    def _set_addresses(self, listed: _Listed, ips: list[str]) -> None:
        with self._lock:
            if self.closed:
                return
            before = listed.servers
            listed.servers = {
                ip: before.get(ip) or self._new_server(listed.name, ip)
                for ip in ips[:_MAX_ADDRESSES]
            }
        for ip in before.keys() - listed.servers.keys():
            before[ip].remove()

    def _new_server(self, name: Name, ip: str) -> Server:
        dial = partial(Connection, name, ip, self._settings.tls, self._process, self._threads)
        return Server(name, ip, dial, self._objection_to)


def _wrong_cluster(message: str) -> TicketdError:
    return TicketdError("WRONG_CLUSTER", message, StatusCode.UNAVAILABLE)
