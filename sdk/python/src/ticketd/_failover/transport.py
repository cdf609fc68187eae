from ticketd._failover.budget import RetryBudget
from ticketd._failover.hedged_request import HedgedRequest
from ticketd._failover.route import Route
from ticketd._failover.server_list import ServerList
from ticketd._process import Process
from ticketd._settings import Settings
from ticketd._steps import Steps
from ticketd._threads import Threads
from ticketd._transport import M, Request
from ticketd.v1.id_service_pb2 import NextBlocksResponse, NextTextResponse

_MAX_ROUTES = 10_000


class Failover:
    """The transport to real servers."""

    def __init__(self, settings: Settings, process: Process, threads: Threads) -> None:
        self._servers = ServerList(settings, process, threads)
        self._settings = settings
        self._budget = RetryBudget()
        self._routes: dict[str, Route] = {}

    def call(self, request: Request, response_type: type[M], deadline: float) -> Steps[M]:
        route = self._routes.get(request.sequence)
        if route is None:
            if len(self._routes) >= _MAX_ROUTES:
                self._routes.clear()
            route = self._routes.setdefault(request.sequence, Route(request.sequence))
        hedged = HedgedRequest(
            request, route, self._servers, self._budget, self._settings, deadline
        )
        response = response_type.FromString((yield from hedged.run()))
        if isinstance(response, NextBlocksResponse | NextTextResponse):
            route.may_be_ordered = response.ordered
        if isinstance(response, NextBlocksResponse):
            route.max_cached = response.max_cached if response.HasField("max_cached") else None
        return response

    def cluster_id(self) -> str | None:
        return self._servers.cluster_id

    def close(self) -> None:
        self._servers.close()
