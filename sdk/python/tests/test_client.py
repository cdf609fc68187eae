import asyncio
import datetime
import pickle
import socket
import time

import grpc
import pytest
from conftest import reason_of

import ticketd
import ticketd.aio
from ticketd._failover.route import score


@pytest.mark.parametrize(
    ("servers", "options"),
    [
        ("127.0.0.1:1", {}),
        (["127.0.0.1:0"], {}),
        (["127.0.0.1:65536"], {}),
        (["127.0.0.1"], {"fallback_servers": "127.0.0.1:1"}),
        (["127.0.0.1"], {"cluster_id": ""}),
        (["127.0.0.1"], {"timeout": 0}),
        (["127.0.0.1"], {"timeout": float("nan")}),
        (["127.0.0.1"], {"tls": {"ca": b""}}),
    ],
)
def test_bad_options_are_refused(servers, options):
    assert reason_of(ticketd.Client, servers, **options) == "INVALID_ARGUMENT"


@pytest.mark.parametrize("options", [{"ca": b""}, {"ca": "ca.pem"}, {"cert": b"-----BEGIN "}])
def test_bad_tls_is_refused(options):
    assert reason_of(ticketd.Tls, **options) == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    "options",
    [{"key": 7.0}, {"key": True}, {"key": "\ud800"}, {"key": "k", "date": datetime.datetime.now()}],
)
def test_bad_documents_are_refused(client, options):
    assert reason_of(client.assign, "invoices", **options) == "INVALID_ARGUMENT"


def test_an_error_crosses_processes():
    error = ticketd.TicketdError("QUOTA_EXCEEDED", "wait", grpc.StatusCode.UNAVAILABLE, None, 0.5)
    assert vars(pickle.loads(pickle.dumps(error))) == vars(error)


def test_the_rendezvous_hash_is_that_of_the_other_clients():
    assert score("orders", "10.0.0.1:50051").hex() == "edfdc59bc9e1"


def test_an_answer_that_names_no_cluster_is_not_used(server, client):
    server.cluster = None
    assert reason_of(client.next, "orders") == "WRONG_CLUSTER"


def test_retries_cannot_multiply_an_overload(server, client):
    def refuse(context):
        context.set_trailing_metadata([("ticketd-reason", "NO_NODE")])
        context.abort(grpc.StatusCode.UNAVAILABLE, "no node")

    server.before_answer = refuse
    started = time.monotonic()
    assert {reason_of(client.next, "orders") for _ in range(100)} == {"NO_NODE"}
    assert 100 < len(server.requests) <= 100 + 50 + 10 + 5 * (time.monotonic() - started)


def test_a_name_is_all_its_addresses_and_outlives_its_dns(start_server, monkeypatch):
    first = start_server()
    servers = [first, start_server("127.0.0.2", first.port)]
    found = [(0, 0, 0, "", (ip, 0)) for ip in ("127.0.0.1", "127.0.0.2")]
    lookups = []

    def look_up(host, *_, **__):
        lookups.append(host)
        if len(lookups) > 1:
            raise socket.gaierror("the DNS is down")
        return found

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with ticketd.Client([f"ids.test:{first.port}"], timeout=30, hedge_after=10) as client:
        for _ in range(5):
            client.next("orders")
        assert all(len(one.requests) >= 2 for one in servers)
        first.server.stop(0).wait()
        while len(lookups) < 3:
            client.next("orders")
            time.sleep(0.05)


def test_cancelling_a_task_cancels_its_call(server):
    left = server.hang()

    async def scenario():
        async with ticketd.aio.Client([server.address], timeout=60, hedge_after=30) as client:
            task = asyncio.create_task(client.next("orders"))
            while not server.requests:
                await asyncio.sleep(0.01)
            task.cancel()
            assert await asyncio.to_thread(left.wait, 20)
            assert task.cancelled()

    asyncio.run(scenario())


def test_the_asyncio_client_serves_one_loop_after_another(server):
    client = ticketd.aio.Client([server.address], timeout=30)
    assert asyncio.run(client.next("orders")) < asyncio.run(client.prefetch("orders").next())
    asyncio.run(client.close())
