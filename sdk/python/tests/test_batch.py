import time

import grpc
import pytest
from conftest import reason_of

import ticketd
from ticketd import Document

QUOTA = {"code": 8, "reason": "QUOTA_EXCEEDED", "retry_after_ms": 1}
NO_MAJORITY = {"code": 14, "reason": "NO_MAJORITY"}


def told(results):
    return [one.reason if isinstance(one, ticketd.TicketdError) else one.number for one in results]


def sizes(server):
    return [len(batch.requests) for batch in server.requests]


def test_it_is_split_to_fit_a_server_of_the_release_before(server, client):
    documents = [*map(Document, range(1500)), *(Document(f"{n:0255}") for n in range(1000))]
    assert told(client.assign_batch("invoices", iter(documents))) == list(range(1, 2501))
    assert sizes(server)[0] == 1000
    assert len(server.requests) < 8


def test_a_bad_document_fails_alone(server, client):
    bad = [Document("k" * 100_000), Document(None), Document("k", date="2026-03-31"), {"key": "k"}]
    results = client.assign_batch("invoices", [Document("a"), *bad, Document("b")])
    assert told(results) == [1, *["INVALID_ARGUMENT"] * 4, 2]
    assert client.assign_batch("invoices", []) == []
    assert reason_of(client.assign_batch, "Invoices", []) == "INVALID_NAME"
    assert sizes(server) == [2]


def test_it_waits_for_a_quota_beyond_its_timeout(server, client):
    client.next("orders")
    server.requests.clear()
    server.refuse = lambda at: at >= 2 and QUOTA
    results = client.assign_batch("invoices", map(Document, range(12)), timeout=1)
    assert told(results) == list(range(1, 13))
    assert sizes(server) == [12, 10, 8, 6, 4, 2]


def test_what_one_server_cannot_serve_goes_to_another(start_server):
    near, far = start_server(), start_server()
    far.numbers = near.numbers
    near.refuse = lambda at: (at >= 2 or len(near.requests) > 1) and NO_MAJORITY
    with ticketd.Client([near.address], fallback_servers=[far.address], timeout=30) as client:
        assert told(client.assign_batch("invoices", map(Document, range(5)))) == [1, 2, 3, 4, 5]
    assert sizes(far) == [3]


def test_it_outlasts_a_short_refusal(server, client):
    server.refuse = lambda _: len(server.requests) < 7 and NO_MAJORITY
    assert told(client.assign_batch("invoices", [Document("a")])) == [1]


@pytest.mark.parametrize("reason", ["TOKEN_REQUIRED", "TIMEOUT"])
def test_a_request_that_fails_for_good_ends_it_and_keeps_the_results_before(server, client, reason):
    def fail(context):
        if len(server.requests) > 1:
            time.sleep(2.5 if reason == "TIMEOUT" else 0)
            context.set_trailing_metadata([("ticketd-reason", reason)])
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "no")

    server.before_answer = fail
    results = client.assign_batch("invoices", map(Document, range(3500)), timeout=2)
    assert told(results) == [*range(1, 1001), *[reason] * 2500]
    assert {batch.requests[0].key for batch in server.requests} == {"0", "1000"}
