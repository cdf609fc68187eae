"""The Python clients' driver. With --asyncio it drives that one. ../README.md has the protocol."""

import asyncio
import inspect
import json
import sys
import threading
import traceback
from datetime import date

import ticketd
import ticketd.aio
from ticketd.testing import AsyncFakeClient, FakeClient, FakeSequence

ASYNCIO = "--asyncio" in sys.argv
client = None
output = threading.Lock()


async def result_of(call):
    return await call if inspect.isawaitable(call) else call


def open_client(options):
    tls = options.get("tls")
    if tls is not None:
        pems = {name: tls[name].encode() for name in ("ca", "cert", "key") if name in tls}
        tls = ticketd.Tls(**pems, server_name=tls.get("servername"))
    seconds = {"timeout": options.get("timeoutMs"), "hedge_after": options.get("hedgeAfterMs")}
    return (ticketd.aio.Client if ASYNCIO else ticketd.Client)(
        options["servers"],
        fallback_servers=options.get("fallbackServers", ()),
        token=options.get("token"),
        cluster_id=options.get("clusterId"),
        tls=tls,
        **{name: ms / 1000 for name, ms in seconds.items() if ms},
    )


def fake_sequence(options):
    return FakeSequence(
        **{
            name.replace("Starts", "_starts"): int(value) if name in ("start", "max") else value
            for name, value in options.items()
        }
    )


def fields_of(command, *names):
    """Those that are given, as the client takes them."""
    types = {"date": date.fromisoformat, "period": date.fromisoformat, "number": int}
    given = [name for name in names if command.get(name) or (name in command and name not in types)]
    return {name: types.get(name, str)(command[name]) for name in given}


def told(result):
    if isinstance(result, ticketd.TicketdError):
        retry_ms = result.retry_after and result.retry_after * 1000
        return {
            "error": {"reason": result.reason, "message": result.message, "retryAfterMs": retry_ms}
        }
    texts = ("number", "text", "key", "scope", "period", "date", "kind", "caller")
    return {
        **{name: str(getattr(result, name) or "") for name in texts},
        "firstNumber": str(result.first_number or result.number),
        "imported": result.imported,
        "assignedAtMs": round(result.assigned_at.timestamp() * 1000) if result.assigned_at else 0,
    }


async def carry_out(command):
    global client
    sequence, count = command.get("sequence"), command.get("count")
    timeout = {"timeout": command["timeoutMs"] / 1000} if "timeoutMs" in command else {}
    options = fields_of(command, "key", "number", "scope", "period", "date") | timeout
    match command["call"]:
        case "open":
            client = open_client(command["options"])
        case "fake":
            sequences = {one.pop("name"): fake_sequence(one) for one in command["sequences"]}
            client = (AsyncFakeClient if ASYNCIO else FakeClient)(sequences)
        case "outage":
            client.set_outage(command["on"])
        case "next":
            return [str(await result_of(client.next(sequence, **timeout))) for _ in range(count)]
        case "prefetch":
            return [str(await result_of(client.prefetch(sequence).next())) for _ in range(count)]
        case "nextBatch":
            return [str(id) for id in await result_of(client.next_batch(sequence, count))]
        case "assign":
            return told(await result_of(client.assign(sequence, **options)))
        case "assignBatch":
            fields = (fields_of(one, "key", "scope", "date") for one in command["documents"])
            documents = [ticketd.Document(**one) for one in fields]
            return [
                *map(told, await result_of(client.assign_batch(sequence, documents, **timeout)))
            ]
        case "lastNumber":
            return told(await result_of(client.last_number(sequence, **options)))
        case "findNumber":
            return told(await result_of(client.find_number(sequence, **options)))
        case "listNumbers":
            entries = client.list_numbers(sequence, **options)
            return [told(one) async for one in entries] if ASYNCIO else [*map(told, entries)]
        case "nextText":
            drawn = await result_of(client.next_text(sequence))
            return {"id": str(drawn.id), "text": drawn.text}
        case "toText":
            return await result_of(client.to_text(sequence, int(command["id"]), **options))
        case "parseText":
            parsed = await result_of(client.parse_text(sequence, command["text"], **options))
            return {"id": str(parsed.id), "scope": parsed.scope, "period": str(parsed.period or "")}
        case "clusterId":
            return client.cluster_id or ""
        case "close":
            await result_of(client and client.close())
        case "running":
            frames = sys._current_frames()
            return [
                "".join(traceback.format_stack(frames.get(thread.ident)))
                for thread in threading.enumerate()
                if not thread.name.startswith(("Main", "driver", "asyncio"))
            ]
    return None


async def answer(command):
    try:
        reply = {"value": await carry_out(command)}
    except ticketd.TicketdError as error:
        reply = told(error)
    except Exception as error:
        reply = {"error": {"message": repr(error)}}
    with output:
        print(json.dumps({"tag": command["tag"], **reply}), flush=True)


def start(work, *args):
    threading.Thread(target=work, args=args, name="driver", daemon=True).start()


if ASYNCIO:
    loop = asyncio.new_event_loop()
    start(loop.run_forever)
for line in sys.stdin.buffer:
    if ASYNCIO:
        asyncio.run_coroutine_threadsafe(answer(json.loads(line)), loop)
    else:
        # Nothing in it is awaited, so one step takes it to its end.
        start(next, answer(json.loads(line)).__await__(), None)
