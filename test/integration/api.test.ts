// The gRPC contract, against the in-memory embedded node: these need nothing but Node.
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { credentials, loadPackageDefinition } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { beforeAll, describe, expect, test } from "vitest";
import { idsOf } from "../../client/common/blocks/block.js";
import { decodeSnowflake } from "../../client/codec/index.js";
import { MAX_ID } from "../../client/common/limits.js";
import { StreamBlocksResponse } from "../../proto/index.js";
import { encodeStreamBlocks } from "../../server/api/encode.js";
import { startServer } from "../../server/index.js";
import { connect } from "../support/fleet.js";
import { serve, statusOf, stubsOf } from "../support/in-process.js";
import { isIncreasing } from "../support/ledger.js";
import { programs, ROOT } from "../support/programs.js";
import { defer, mustRun } from "../support/resources.js";

const JS_SAFE = { time: 41, datacenter: 0, worker: 5, counter: 7 };
let server, stubs, call, client;

beforeAll(async () => {
  server = await serve({ inMemory: true });
  ({ call } = stubs = stubsOf(server));
  client = connect(server, { timeoutMs: 30_000 });
  await client.admin.createSequence({ name: "orders", autoIncrement: {} });
  await client.admin.createSequence({ name: "safe", snowflake: { bits: JS_SAFE } });
});

describe("IDs", () => {
  test.each(["default", "orders"])(
    "%s: each call gives its count, above the call before",
    async (sequence) => {
      const { id } = await call("next", { sequence });
      const { ids } = await call("nextBatch", { sequence, count: 100_000 });
      const stream = stubs.ids.streamBlocks();
      for (const count of [1_000_000, 1, 7]) stream.write({ sequence, count });
      const responses = await stream.end().toArray();
      const streamed = responses.map(({ blocks }) => idsOf(blocks));
      expect([ids, ...streamed].map((list) => list.length)).toEqual([100_000, 1_000_000, 1, 7]);
      expect(isIncreasing([id, ...ids].concat(...streamed))).toBe(true);
      expect(responses[0].maxAgeMs).toBe(sequence === "default" ? 1000 : 0);
    },
  );

  test("each request of a stream is answered for itself, however like the one before", async () => {
    await client.admin.createSequence({ name: "orderz", autoIncrement: { start: 2n ** 50n } });
    const asked = ["orders 1", "orders 1", "orders 2", "orderz 2", "orderz 2", "orders 258"];
    const stream = stubs.ids.streamBlocks();
    for (const [sequence, count] of asked.map((text) => text.split(" ")))
      stream.write({ sequence, count: Number(count) });
    const answers = (await stream.end().toArray()).map(({ blocks }) => idsOf(blocks));
    expect(answers.map((ids) => `order${ids[0] < 2n ** 50n ? "s" : "z"} ${ids.length}`)).toEqual(
      asked,
    );
  });

  test("unary calls that arrive together are each answered for themselves, though some are cancelled", async () => {
    const counts = Array.from({ length: 300 }, (_, at) => at + 1);
    const isKept = (count) => count % 3 !== 0;
    const ask = (count) =>
      new Promise((resolve) => {
        const asked = stubs.ids.nextBatch({ sequence: "orders", count }, (error, response) =>
          resolve(response?.ids ?? error.details),
        );
        // By then grpc-js has opened the call's stream, so the server hears of it.
        if (!isKept(count)) setImmediate(() => asked.cancel());
      });
    await call("next", { sequence: "orders" });
    const answers = await Promise.all(counts.map(ask));
    const kept = answers.filter((_, at) => isKept(counts[at]));
    expect(kept.map((ids) => ids.length)).toEqual(counts.filter(isKept));
    expect(new Set(kept.flat()).size).toBe(kept.flat().length);
    expect(answers).toContain("Cancelled on client");
  });

  test("Decode agrees with the codec", async () => {
    const id = await client.next("safe");
    expect(id).toBeLessThan(2n ** 53n);
    expect(await client.decode("safe", id)).toEqual(decodeSnowflake(id, "js-safe"));
  });

  test.each([31n, 32n, 53n])("are exact across 2^%d", async (power) => {
    const [name, start] = [`across-${power}`, 2n ** power - 2n];
    await client.admin.createSequence({ name, autoIncrement: { start } });
    expect((await call("nextBatch", { sequence: name, count: 4 })).ids).toEqual(
      [0n, 1n, 2n, 3n].map((n) => start + n),
    );
    expect(await client.next(name)).toBe(start + 4n);
    expect((await client.admin.getSequence(name)).autoIncrement.start).toBe(start);
  });

  test.each([100n, MAX_ID])(
    "run up to the maximum %d and then answer OUT_OF_RANGE",
    async (max) => {
      const name = `up-to-${max}`;
      await client.admin.createSequence({ name, autoIncrement: { start: max - 39n, max } });
      expect((await client.nextBatch(name, 40)).at(-1)).toBe(max);
      expect(await call("next", { sequence: name })).toMatchObject({
        code: 11,
        reason: "SEQUENCE_EXHAUSTED",
      });
      const { sequences, warnings } = await client.admin.getStatus();
      expect(warnings.join()).toContain(`"${name}"`);
      expect(sequences.find((one) => one.name === name)).toMatchObject({
        reason: "SEQUENCE_EXHAUSTED",
        problem: expect.stringContaining(`"${name}"`),
      });
    },
  );

  test("the client splits a count that is above the layout's rate", async () => {
    const ids = await client.nextBatch("safe", 130_000);
    expect([ids.length, isIncreasing(ids)]).toEqual([130_000, true]);
  });
});

test.each([{ ordered: true }, { maxCached: 0 }, { ordered: true, maxCached: 2 ** 31 - 1 }])(
  "a stream's response carries %j",
  (fields) => {
    const blocks = [{ first: MAX_ID - 10n ** 10n, step: 1024n, count: 1_000_000 }];
    const drawn = { blocks, maxAgeMs: 2 ** 31 - 1, ...fields };
    expect(StreamBlocksResponse.decode(encodeStreamBlocks(drawn))).toEqual(drawn);
  },
);

const creating = (sequence) => ({
  sequence: { name: "x", highestMark: 0n, ceiling: 0n, ...sequence },
});

test.each([
  ["next", { sequence: "" }, 3, "INVALID_NAME", /sequence must be 1 to 64/],
  ["next", { sequence: "x'; DROP TABLE marks" }, 3, "INVALID_NAME", /a-z/],
  ["next", { sequence: "nope" }, 5, "UNKNOWN_SEQUENCE", /sequence create nope/],
  ["nextBatch", { sequence: "orders", count: 0 }, 3, "INVALID_COUNT", /count .* 1 to 100000/],
  ["nextBatch", { sequence: "orders", count: 100_001 }, 3, "INVALID_COUNT", /got 100001/],
  ["decode", { sequence: "orders", id: 1n }, 9, "WRONG_STRATEGY", /auto-increment/],
  ["decode", { sequence: "default", id: -1n }, 3, "INVALID_ID", /id must be from 1/],
  ["createSequence", {}, 3, "INVALID_DEFINITION", /one strategy/],
  ["createSequence", creating({ autoIncrement: { start: 0n } }), 3, "INVALID_DEFINITION", /start/],
  [
    "createSequence",
    creating({ name: "default", autoIncrement: {} }),
    6,
    "DEFINITION_DIFFERS",
    /snowflake/,
  ],
  ["getSequence", { name: "nope" }, 5, "UNKNOWN_SEQUENCE", /no sequence/],
  ["listSequences", { pageToken: "?" }, 3, "INVALID_ARGUMENT", /page_token/],
  ["advanceSequence", { name: "default", past: 5n }, 9, "WRONG_STRATEGY", /Snowflake/],
])("%s of %o is refused with %i %s", async (method, request, code, reason, message) => {
  expect(await call(method, request)).toEqual({
    code,
    reason,
    message: expect.stringMatching(message),
  });
});

test.each([
  [{ sequence: "orders", count: 1_000_001 }, "INVALID_COUNT", /1 to 1000000/],
  [{ sequence: "safe", count: 128_001 }, "COUNT_ABOVE_RATE", /at most 128000/],
])(
  "%j ends a stream with its status, after the answers before it",
  async (bad, reason, message) => {
    const stream = stubs.ids.streamBlocks();
    const responses = [];
    stream.on("data", (response) => responses.push(response));
    for (const request of [{ sequence: "orders", count: 1 }, bad, { ...bad, count: 1 }])
      stream.write(request);
    const [error] = await once(stream, "error");
    expect(statusOf(error)).toEqual({ code: 3, reason, message: expect.stringMatching(message) });
    expect(responses).toHaveLength(1);
  },
);

describe("sequences", () => {
  test("the same definition can be created again, with or without its defaults", async () => {
    const again = await client.admin.createSequence({
      name: "orders",
      autoIncrement: { start: 1n },
    });
    expect(again).toMatchObject({ created: false, sequence: { autoIncrement: { max: MAX_ID } } });
  });

  test("are listed in pages", async () => {
    const names = [];
    for (let pageToken = ""; ;) {
      const page = await call("listSequences", { pageSize: 2, pageToken });
      names.push(...page.sequences.map(({ name }) => name));
      if (!(pageToken = page.nextPageToken)) break;
    }
    expect(names).toEqual((await client.admin.listSequences()).map(({ name }) => name).sort());
    expect(names).toEqual(expect.arrayContaining(["default", "orders", "safe"]));
  });

  test("advance drops what is in reserve, and never goes back", async () => {
    await client.next("orders");
    await client.admin.advanceSequence("orders", 2n ** 50n);
    await client.admin.advanceSequence("orders", 5n);
    expect(await client.next("orders")).toBe(2n ** 50n + 1n);
  });
});

test("a program that loads the .proto file gets IDs, as strings", async () => {
  const definition = loadSync(join(ROOT, "proto/ticketd/v1/id_service.proto"), { longs: String });
  const { IdService } = loadPackageDefinition(definition).ticketd.v1;
  const stub = new IdService(server.address, credentials.createInsecure());
  defer(() => stub.close());
  const { ids } = await promisify(stub.nextBatch).call(stub, { sequence: "default", count: 2 });
  expect(isIncreasing([...ids.map(BigInt), await client.next()])).toBe(true);
});

test.skipIf(!programs.grpcurl)("grpcurl needs no .proto file", async () => {
  const grpcurl = (what, data = "{}") =>
    mustRun(programs.grpcurl, ["-plaintext", "-d", data, server.address, what]);
  expect(await grpcurl("list")).toMatch(
    /grpc.health.v1.Health.*ticketd.v1.AdminService.*IdService/s,
  );
  const { id } = JSON.parse(await grpcurl("ticketd.v1.IdService/Next", '{"sequence":"default"}'));
  const decoded = await grpcurl(
    "ticketd.v1.IdService/Decode",
    JSON.stringify({ sequence: "default", id }),
  );
  expect(new Date(JSON.parse(decoded).time)).toEqual(decodeSnowflake(BigInt(id)).time);
  expect(await grpcurl("grpc.health.v1.Health/Check")).toContain('"SERVING"');
});

test("startServer has no default storage", async () => {
  await expect(startServer({ listen: 0 })).rejects.toThrow(/exactly one of/);
});
