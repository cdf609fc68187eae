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


async def carry_out(command):
    global client
    sequence, count, scope = command.get("sequence"), command.get("count"), command.get("scope", "")
    day = command.get("date") or command.get("period")
    day = date.fromisoformat(day) if day else None
    match command["call"]:
        case "open":
            client = open_client(command["options"])
        case "fake":
            sequences = {one.pop("name"): FakeSequence(**one) for one in command["sequences"]}
            client = (AsyncFakeClient if ASYNCIO else FakeClient)(sequences)
        case "next":
            return [str(await result_of(client.next(sequence))) for _ in range(count)]
        case "prefetch":
            return [str(await result_of(client.prefetch(sequence).next())) for _ in range(count)]
        case "nextBatch":
            return [str(id) for id in await result_of(client.next_batch(sequence, count))]
        case "assign":
            entry = await result_of(
                client.assign(sequence, key=command["key"], scope=scope, date=day)
            )
            return {
                "number": str(entry.number),
                "text": entry.text,
                "period": str(entry.period or ""),
                "assignedAtMs": round(entry.assigned_at.timestamp() * 1000),
            }
        case "nextText":
            drawn = await result_of(client.next_text(sequence))
            return {"id": str(drawn.id), "text": drawn.text}
        case "toText":
            id = int(command["id"])
            return await result_of(client.to_text(sequence, id, scope=scope, period=day))
        case "parseText":
            parsed = await result_of(client.parse_text(sequence, command["text"], scope=scope))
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
        retry_ms = error.retry_after and error.retry_after * 1000
        reply = {
            "error": {"reason": error.reason, "message": error.message, "retryAfterMs": retry_ms}
        }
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
