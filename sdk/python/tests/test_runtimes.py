"""The client in programs that change threads and clocks, or that are ending."""

import asyncio
import subprocess
import sys
import textwrap
import time

import pytest
from conftest import reason_of
from freezegun import freeze_time

import ticketd
import ticketd.aio
from ticketd.testing import FakeClient, FakeSequence

frozen = pytest.mark.parametrize("now", ["2001-01-01", "2090-01-01"])


def output_of(program, *servers):
    """A warning, or anything else on stderr, fails it."""
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(program)]
    addresses = [server.address for server in servers]
    ended = subprocess.run([*command, *addresses], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout.split()


def test_under_gevent_calls_run_side_by_side(start_server):
    server, silent = start_server(), start_server()
    left = silent.hang()
    program = """
        from gevent import monkey
        monkey.patch_all()
        import gevent, sys, ticketd
        from ticketd.testing import FakeClient, FakeSequence

        with ticketd.Client(sys.argv[2:], timeout=60) as other:
            waiting = gevent.spawn(other.next, "orders")
            fake = FakeClient({"orders": FakeSequence()})
            for client in ticketd.Client(sys.argv[1:2], timeout=30), fake:
                cached = client.prefetch("orders")
                draw = lambda: [client.next("orders"), *(cached.next() for _ in range(200))]
                ids = [id for one in [gevent.spawn(draw) for _ in range(20)] for id in one.get()]
                print(len(set(ids)))
            print(waiting.ready())
            waiting.kill()
    """
    assert output_of(program, server, silent) == ["4020", "4020", "False"]
    assert left.wait(20)


def test_under_gevent_a_forked_child_is_served_and_exits(server):
    program = """
        from gevent import monkey
        monkey.patch_all()
        import os, signal, sys, ticketd, warnings

        warnings.filterwarnings("ignore", ".*multi-threaded")
        client = ticketd.Client(sys.argv[1:], timeout=30)
        print(client.prefetch("orders").next(), flush=True)
        if (pid := os.fork()) == 0:
            signal.alarm(30)
            print(client.prefetch("orders").next(), flush=True)
            sys.exit()
        print(os.waitpid(pid, 0)[1], client.next("orders"))
    """
    assert output_of(program, server) == ["1", "10000001", "0", "20000001"]


@frozen
def test_under_freezegun_a_prefetch_keeps_its_ids(client, now):
    with FakeClient({"orders": FakeSequence()}) as fake:
        for ids in client.prefetch("orders", max_size=1000), fake.prefetch("orders"):
            with freeze_time(now) as clock:
                first = ids.next()
                clock.tick(3600)
                assert ids.next() == first + 1
            assert ids.next() == first + 2


@frozen
def test_under_freezegun_a_silent_server_times_out(server, client, now):
    server.hang()
    with freeze_time(now):
        assert reason_of(client.next, "orders", timeout=0.3) == "TIMEOUT"


@frozen
def test_under_freezegun_servers_are_still_asked_for_their_cluster(start_server, now):
    servers = [start_server(), start_server()]
    servers[1].cluster = "theirs"
    addresses = [server.address for server in servers]
    with freeze_time(now), ticketd.Client(addresses, timeout=30, hedge_after=10) as client:
        assert reason_of(client.next, "orders") == "WRONG_CLUSTER"


def test_under_freezegun_asyncio_is_served_and_times_out(server):
    async def scenario():
        async with ticketd.aio.Client([server.address], timeout=30) as client:
            assert await client.next("orders") < await client.prefetch("orders").next()
            server.hang()
            await client.next("orders", timeout=0.3)

    with freeze_time("2001-01-01"):
        assert reason_of(asyncio.run, scenario()) == "TIMEOUT"


def test_it_may_be_imported_under_freezegun(server):
    server.hang()
    program = """
        import freezegun, sys
        freezegun.freeze_time("2001-01-01").start()
        import ticketd
        try:
            ticketd.Client(sys.argv[1:], timeout=0.3).next("orders")
        except ticketd.TicketdError as error:
            print(error.reason)
    """
    assert output_of(program, server) == ["TIMEOUT"]


@pytest.mark.parametrize("has_threads", [True, False])
def test_calls_work_at_exit(start_server, has_threads):
    server, silent = start_server(), start_server()
    silent.before_answer = lambda _: time.sleep(1)
    program = f"""
        import asyncio, atexit, logging, socket, sys, threading, ticketd, ticketd.aio

        def refuse(_):
            raise RuntimeError("can't create new thread at interpreter shutdown")

        async def with_asyncio():
            async with ticketd.aio.Client(sys.argv[1:2], timeout=30) as client:
                print(await client.next("orders") > 0)

        @atexit.register
        def last():
            if not {has_threads}:  # As in Python 3.12.
                threading.Thread.start = refuse
            print(used.next("orders") > 0)
            socket.getaddrinfo = lambda *_, **__: [(0, 0, 0, "", ("127.0.0.1", 0))]
            with ticketd.Client(["ids.test:{server.port}"], timeout=30) as client:
                print(len({{client.prefetch("orders").next() for _ in range(500)}}))
            asyncio.run(with_asyncio())
            # The refill may time out just after its caller, and then it says so in the log.
            logging.getLogger("ticketd").addFilter(lambda line: "could not refill" not in line.msg)
            try:
                ticketd.Client(sys.argv[2:], timeout=0.3).prefetch("orders").next()
            except ticketd.TicketdError as error:
                print(error.reason in ("TIMEOUT", "NO_SERVER"))

        used = ticketd.Client(sys.argv[1:2], timeout=30)
        used.next("orders")
    """
    assert output_of(program, server, silent) == ["True", "500", "True", "True"]


def test_a_protobuf_that_warns_of_older_compilers_has_nothing_to_warn_of():
    program = """
        import warnings
        from google.protobuf import runtime_version, timestamp_pb2
        # As protobuf 6.30 and 6.31 do.
        runtime_version.ValidateProtobufRuntimeVersion = lambda *_: warnings.warn("older gencode")
        import ticketd.testing
    """
    assert output_of(program) == []
