import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

import ticketd
from ticketd.v1.id_service_pb2 import IdBlock, NextBlocksRequest, NextBlocksResponse
from ticketd.v1.number_service_pb2 import AssignBatchRequest, AssignBatchResponse


def reason_of(call, *args, **options):
    with pytest.raises(ticketd.TicketdError) as caught:
        call(*args, **options)
    return caught.value.reason


class MockServer:
    """Serves a few calls on loopback. What real servers do is in the conformance suite."""

    def __init__(self, host="127.0.0.1", port=0):
        self.cluster = "ours"
        self.requests = []
        self.before_answer = lambda context: None
        self._starts = itertools.count(1, 10**7)
        self.numbers = {}
        self.refuse = lambda place_in_batch: None
        methods = {
            "/ticketd.v1.IdService/NextBlocks": self._next_blocks,
            "/ticketd.v1.NumberService/AssignBatch": self._assign_batch,
            "/grpc.health.v1.Health/Check": lambda _, context: self._answer(context, b"\x08\x01"),
        }
        handler = SimpleNamespace(
            service=lambda call: grpc.unary_unary_rpc_method_handler(methods[call.method])
        )
        limit = ("grpc.max_receive_message_length", 64 * 1024)
        self.server = grpc.server(ThreadPoolExecutor(8), [handler], options=[limit])
        self.port = self.server.add_insecure_port(f"{host}:{port}")
        self.address = f"{host}:{self.port}"
        self.server.start()

    def hang(self):
        """Returns an event that is set when a caller gives up."""
        left = threading.Event()
        self.before_answer = lambda context: context.add_callback(left.set) and left.wait(30)
        return left

    def _next_blocks(self, body, context):
        self.requests.append(request := NextBlocksRequest.FromString(body))
        self.before_answer(context)
        block = IdBlock(first=next(self._starts), step=1, count=request.count)
        return self._answer(context, NextBlocksResponse(blocks=[block]).SerializeToString())

    def _assign_batch(self, body, context):
        self.requests.append(batch := AssignBatchRequest.FromString(body))
        self.before_answer(context)
        response = AssignBatchResponse()
        for at, request in enumerate(batch.requests):
            if error := self.refuse(at):
                response.results.add(error=error)
            else:
                number = self.numbers.setdefault(request.key, len(self.numbers) + 1)
                response.results.add(entry={"number": number})
        return self._answer(context, response.SerializeToString())

    def _answer(self, context, body):
        if self.cluster:
            context.send_initial_metadata([("ticketd-cluster", self.cluster)])
        return body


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
