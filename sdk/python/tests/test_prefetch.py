import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ticketd import _clock
from ticketd.testing import FakeClient, FakeSequence


@pytest.fixture
def step_clock(monkeypatch):
    real, offset = _clock.wall, [0]
    monkeypatch.setattr(_clock, "wall", lambda: real() + sum(offset))
    return offset.append


def test_threads_never_get_the_same_id():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with FakeClient({"orders": FakeSequence()}) as client, ThreadPoolExecutor(8) as pool:
            ids = client.prefetch("orders", max_size=3000)
            taken = pool.map(lambda _: [ids.next() for _ in range(20_000)], range(8))
            assert sorted(id for some in taken for id in some) == list(range(1, 160_001))
    finally:
        sys.setswitchinterval(interval)


def test_it_starts_small_and_grows_with_use(server, client):
    ids = client.prefetch("orders")
    assert not server.requests
    for _ in range(200_000):
        ids.next()
    assert server.requests[0].count <= 101
    assert len(server.requests) < 50
    assert all(request.for_cache for request in server.requests)


def test_it_holds_no_more_than_max_size(server, client):
    ids = client.prefetch("orders", max_size=10)
    for taken in range(1, 100):
        ids.next()
        # One more may be asked for a caller that waits.
        assert sum(request.count for request in server.requests) <= taken + 11


@pytest.mark.parametrize(("seconds", "kept"), [(11, False), (-11, False), (3, True), (-3, True)])
def test_a_jump_of_the_clock_drops_the_cache(client, step_clock, seconds, kept):
    ids = client.prefetch("orders")
    ids.next()
    last = ids.next()
    step_clock(seconds)
    assert (ids.next() == last + 1) == kept


@pytest.mark.parametrize("cached", [False, True])
def test_an_answer_from_before_a_stop_is_not_used(server, client, step_clock, cached):
    server.before_answer = lambda _: len(server.requests) == 1 and step_clock(11)
    assert (client.prefetch("orders").next() if cached else client.next("orders")) > 10**7
