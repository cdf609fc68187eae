import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import ticketd
from ticketd.v1.id_service_pb2 import IdBlock, NextBlocksRequest, NextBlocksResponse


class MockServer:
    """Serves NextBlocks on loopback. What real servers do is in the conformance suite."""

    def __init__(self, host="127.0.0.1", port=0):
        self.cluster = "ours"
        self.requests = []
        self.before_answer = lambda context: None
        self._starts = itertools.count(1, 10**7)
        handler = grpc.unary_unary_rpc_method_handler(
            self._next_blocks, NextBlocksRequest.FromString, NextBlocksResponse.SerializeToString
        )
        service = grpc.method_handlers_generic_handler(
            "ticketd.v1.IdService", {"NextBlocks": handler}
        )
        self.server = grpc.server(ThreadPoolExecutor(8), [service])
        self.port = self.server.add_insecure_port(f"{host}:{port}")
        self.address = f"{host}:{self.port}"
        self.server.start()

    def hang(self):
        """Returns an event that is set when a caller gives up."""
        left = threading.Event()
        self.before_answer = lambda context: context.add_callback(left.set) and left.wait(30)
        return left

    def _next_blocks(self, request, context):
        self.requests.append(request)
        self.before_answer(context)
        if self.cluster:
            context.send_initial_metadata([("ticketd-cluster", self.cluster)])
        block = IdBlock(first=next(self._starts), step=1, count=request.count)
        return NextBlocksResponse(blocks=[block])


@pytest.fixture
def start_server():
    servers = []

    def start(*args):
        servers.append(MockServer(*args))
        return servers[-1]

    yield start
    for one in servers:
        one.server.stop(0).wait()


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def client(server):
    with ticketd.Client([server.address], timeout=30) as client:
        yield client
