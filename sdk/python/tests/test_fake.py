import asyncio
import json
import uuid
from datetime import date, datetime, timezone
from pathlib import Path

import pytest
from conftest import reason_of
from freezegun import freeze_time

from ticketd import Document
from ticketd.testing import AsyncFakeClient, FakeClient, FakeSequence

VECTORS = json.loads((Path(__file__).parents[3] / "test/vectors/texts.json").read_bytes())
MARCH, NEXT_YEAR = date(2026, 3, 31), date(2027, 1, 1)
INVOICES = {"invoices": FakeSequence("gapless", "INV-{yyyy}-{n:6}", dated="year", max=3)}


def vectors(kind):
    return pytest.mark.parametrize(
        "vector", VECTORS[kind], ids=lambda one: one["sequence"]["template"]
    )


def client_of(vector):
    options = {
        name.replace("Starts", "_starts"): int(value) if name in ("start", "max") else value
        for name, value in vector["sequence"].items()
    }
    return FakeClient({"s": FakeSequence(**options)})


def assign(client, call):
    day = call.get("date")
    try:
        day = day and date.fromisoformat(day)
    except ValueError:
        pass
    return client.assign("s", key="k", scope=call.get("scope", ""), date=day)


@vectors("texts")
def test_it_gives_the_servers_text_and_reads_it_back(vector):
    call, text, number = vector["call"], vector["text"], int(vector["number"])
    scope, day = call.get("scope", ""), None
    with client_of(vector) as client, freeze_time(call.get("now", "2031-05-05")):
        if vector["sequence"]["strategy"] == "gapless":
            entry = assign(client, call)
            assert (entry.number, entry.text, str(entry.date)) == (number, text, vector["date"])
            assert str(entry.period) == vector.get("period", "None")
            assert client.parse_text("s", text, scope=scope).period == entry.period
            day = entry.date
        else:
            drawn = client.next_text("s")
            assert (drawn.id, drawn.text) == (number, text)
        assert client.to_text("s", number, scope=scope, date=day) == text
        assert client.parse_text("s", f" {text} ", scope=scope).id == number


@vectors("refusedCalls")
def test_it_refuses_the_calls_that_a_server_does(vector):
    with client_of(vector) as client:
        assert reason_of(assign, client, vector["call"]) == vector["reason"]
        assert assign(client, {"date": "2026-03-09"}).number == 1


@vectors("refusedTemplates")
def test_it_refuses_the_templates_that_a_server_does(vector):
    assert reason_of(client_of, vector) == vector["reason"]


@pytest.mark.parametrize(
    "options",
    [
        {"template": "{secret62}"},
        {"dated": "week"},
        {"zone": "Oslo"},
        {"start": 5, "max": 4},
        {"year_starts": "04-01"},
        {"dated": "year", "year_starts": "02-30"},
        {"dated": "day", "day_starts": "4"},
    ],
)
def test_bad_options_are_refused(options):
    assert reason_of(FakeSequence, "gapless", **options) == "INVALID_DEFINITION"


@pytest.mark.parametrize(
    ("template", "text", "shown"),
    [
        ("A-{doc_yyyy}{doc_mm}-{n:3}", "a-2O2603-0l1", "2026-03"),
        ("{doc_mm}{doc_dd}-{n}", "0229-11", "XXXX-02-29"),
        ("{rf} {n:4}", "RF95 00 11", None),
    ],
)
def test_parsing_forgives_what_a_server_does(template, text, shown):
    with FakeClient({"s": FakeSequence("gapless", template)}) as client:
        parsed = client.parse_text("s", text)
        assert (parsed.id, parsed.date) == (11, shown)


@pytest.mark.parametrize("text", ["", "202603-0425", "202613-0424", "202603-00424", "202603-0000"])
def test_parsing_refuses_any_other_text(text):
    with FakeClient({"s": FakeSequence("gapless", "{doc_yyyy}{doc_mm}-{n:3}{check}")}) as client:
        assert client.parse_text("s", "202603-0422").id == 42
        assert reason_of(client.parse_text, "s", text) == "INVALID_ID"


def test_it_counts_in_each_scope_and_period():
    documents = [Document(key, "acme", MARCH) for key in "abacd"]
    documents += [Document("a", "acme", NEXT_YEAR), Document("e", "acme", NEXT_YEAR), Document("a")]
    with FakeClient(INVOICES) as client, freeze_time("2026-06-01 12:00"):
        results = client.assign_batch("invoices", documents)
        told = [getattr(one, "reason", None) or one.number for one in results]
        assert told == [1, 2, 1, 3, "SEQUENCE_EXHAUSTED", "KEY_REUSED", 1, 1]
        assert results[0].assigned_at == datetime(2026, 6, 1, 12, tzinfo=timezone.utc)
        assert client.last_number("invoices", scope="acme").key == "c"
        assert client.find_number("invoices", number=1, scope="acme", date=NEXT_YEAR).key == "e"
        assert client.find_number("invoices", key="b", scope="acme") == results[1]
        assert reason_of(client.find_number, "invoices", key="b") == "UNKNOWN_NUMBER"
        assert reason_of(client.last_number, "invoices", date=NEXT_YEAR) == "UNKNOWN_NUMBER"
        assert [one.key for one in client.list_numbers("invoices")] == list("aabce")
        assert [one.key for one in client.list_numbers("invoices", scope="")] == ["a"]
        assert [one.key for one in client.list_numbers("invoices", date=NEXT_YEAR)] == ["e"]


@pytest.mark.parametrize("key", [7, uuid.UUID(int=0xABC)])
def test_an_int_or_a_uuid_is_its_usual_text(key):
    with FakeClient(INVOICES) as client:
        entry = client.assign("invoices", key=key, scope=key)
        assert (entry.key, entry.scope) == (str(key), str(key))
        assert client.assign_batch("invoices", [Document(key, key)]) == [entry]
        assert client.find_number("invoices", key=key, scope=key) == entry


def test_an_outage_fails_calls_and_takes_no_number():
    async def scenario():
        async with AsyncFakeClient(INVOICES) as client:
            client.set_outage(True)
            [error] = await client.assign_batch("invoices", [Document("a")])
            assert error.reason == "NO_SERVER"
            client.set_outage(False)
            entry = await client.assign("invoices", key="b")
            assert (
                [entry.number]
                == [one.number async for one in client.list_numbers("invoices")]
                == [1]
            )

    asyncio.run(scenario())


def test_a_prefetch_serves_in_an_outage_until_it_is_empty():
    with FakeClient({"orders": FakeSequence()}) as client:
        ids = client.prefetch("orders")
        ids.next()
        client.set_outage(True)
        assert ids.next() == 2
        assert reason_of(lambda: [ids.next() for _ in range(1000)]) == "NO_SERVER"
        client.set_outage(False)
        assert ids.next() > 2
