// Callers that misbehave, on raw HTTP/2. Each is bounded, and a good caller is served beside it.
import { once } from "node:events";
import http2 from "node:http2";
import { connect as connectTcp } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { NextBatchRequest } from "../../proto/index.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { framed } from "../support/grpc-frames.js";
import { programs } from "../support/programs.js";
import { defer, until } from "../support/resources.js";

const asking = (sequence, count = 1) =>
  framed(NextBatchRequest.encode({ sequence, count }).finish());

describe.skipIf(!programs.postgres || process.platform !== "linux")("a server", () => {
  let fleet, server;
  beforeAll(async () => {
    fleet = await Fleet.start({ nodes: 1, servers: 1, args: ["--max-waiting", "300"] });
    [server] = fleet.servers;
  });
  beforeEach(() => server.restart());
  afterEach(async () => {
    expect(await connect(server, { timeoutMs: 30_000 }).nextBatch("orders", 5000)).toHaveLength(
      5000,
    );
    expect(server.memoryMb("VmHWM")).toBeLessThan(400);
  });

  function session() {
    const opened = http2
      .connect(`http://${server.address}`, { maxSessionMemory: 1000 })
      .on("error", () => {});
    defer(() => opened.destroy());
    return (method) => {
      const headers = { ":method": "POST", "content-type": "application/grpc", te: "trailers" };
      const stream = opened.request({ ...headers, ":path": `/ticketd.v1.IdService/${method}` });
      stream.status = new Promise((resolve) => {
        const read = (h) =>
          h["grpc-status"] && resolve(`${h["grpc-status"]} ${h["ticketd-reason"] ?? ""}`.trim());
        stream
          .on("response", read)
          .on("trailers", read)
          .on("error", () => {});
      });
      return stream;
    };
  }

  test.each(["Next", "StreamBlocks"])(
    "refuses malformed and oversized messages on %s",
    async (method) => {
      const open = session();
      const answerTo = (bytes) => open(method).end(bytes).resume().status;
      expect(await answerTo(framed(Buffer.from([0x0a, 0xff, 0xff])))).toBe("3 MALFORMED_MESSAGE");
      expect(await answerTo(asking("x".repeat(256 * 1024)))).toBe("8");
      expect(await answerTo(Buffer.from([0, 0x7f, 0xff, 0xff, 0xff, 1]))).toBe("8");
      expect(await answerTo(asking("é".repeat(5000)))).toBe("3 INVALID_NAME");
    },
  );

  test("draws nothing for a unary call with no request, or with two", async () => {
    const open = session();
    const answerTo = (...requests) => open("Next").end(Buffer.concat(requests)).resume().status;
    const client = connect(server);
    const before = await client.nextBatch("orders", 2);
    expect(await answerTo()).toBe("12");
    expect(await answerTo(asking("orders"), asking("orders"))).toBe("12");
    expect(await answerTo(asking(""), asking("orders"))).toBe("12");
    expect(await client.next("orders")).toBe(before[1] + (before[1] - before[0]));
    expect(await answerTo(asking("orders"))).toBe("0");
  });

  test("stops reading from a stream whose caller never reads", async () => {
    const stream = session()("StreamBlocks");
    const burst = Buffer.concat(Array(1000).fill(asking("orders")));
    let bursts = 0;
    for (; bursts < 2000; bursts++) {
      const taken =
        stream.write(burst) || (await Promise.race([once(stream, "drain"), sleep(1500)]));
      if (!taken) break;
    }
    expect(bursts).toBeLessThan(100);
  });

  test("holds back large batches that their caller does not read", async () => {
    const open = session();
    const streams = await times(900, () => open("NextBatch").end(asking("orders", 100_000)));
    expect(await Promise.race(streams.map(({ status }) => status))).toBe("8 TOO_MANY_WAITING");
    expect(await server.metric('ticketd_ids_issued_total{sequence="orders"')).toBeLessThan(1e6);
    // Another connection's calls need the same room to wait in, when they find no reserve.
    await fleet.client.next("default");
  });

  test("remembers nothing of endless unknown names", async () => {
    const open = session();
    const answers = new Set();
    await times(100, async (caller) => {
      for (let n = 0; n < 100; n++)
        answers.add(
          await open("Next")
            .end(asking(`no-${caller}-${n}`))
            .resume().status,
        );
    });
    expect([...answers]).toEqual(["5 UNKNOWN_SEQUENCE"]);
    expect(await (await server.http("/metrics")).text()).not.toContain("no-");
  });

  test("closes connections that never speak after 5 s, and keeps one that is only idle", async () => {
    const open = session();
    const ask = () => open("Next").end(asking("orders")).resume().status;
    await ask();
    const startedMs = performance.now();
    await times(200, (at) => {
      const socket = connectTcp(server.address.split(":")[1], "127.0.0.1").on("error", () => {});
      defer(() => socket.destroy());
      if (at % 2 === 1) socket.write("PRI * HTTP/2.0");
      return once(socket.resume(), "close", { signal: AbortSignal.timeout(15_000) });
    });
    expect(performance.now() - startedMs).toBeGreaterThan(4900);
    expect(await ask()).toBe("0");
  });

  test("refuses the stream after the ten thousandth", async () => {
    const sessions = await times(11, session);
    const streams = await times(10_001, (at) => sessions[at % 11]("StreamBlocks").resume());
    expect(await Promise.race(streams.map(({ status }) => status))).toBe("8 TOO_MANY_STREAMS");
    expect(await sessions[0]("Next").end(asking("orders")).resume().status).toBe("0");
    streams.forEach((stream) => stream.end());
    await until(() => streams.every((stream) => stream.closed));
  });
});
