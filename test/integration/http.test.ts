// The HTTP port's contract, against the in-memory embedded node.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect as connectTcp } from "node:net";
import { gzipSync } from "node:zlib";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { beforeAll, describe, expect, test } from "vitest";
import { decodeSnowflake, fromBase62 } from "../../client/codec/index.js";
import { REGISTRY } from "../../server/transports/http/json-codec.js";
import { REFUSALS } from "../../server/transports/http/failures.js";
import { HAS_CURL, idsIn, post } from "../support/http.js";
import { serve, stubsOf } from "../support/in-process.js";
import { isIncreasing } from "../support/ledger.js";
import { mustRun, until } from "../support/resources.js";

const NEXT = "/ticketd.v1.IdService/Next";
const ADMIN = "/ticketd.v1.AdminService";
let server, grpc;

const send = (path, options) => post(server.restAddress, path, options);
const create = (sequence) => send(`${ADMIN}/CreateSequence`, { json: { sequence } });
const issued = async () =>
  (await grpc("getStatus")).sequences.reduce((sum, { issued }) => sum + issued, 0n);

beforeAll(async () => {
  server = await serve({ inMemory: true, restListen: 0, drainTimeoutMs: 30_000 });
  grpc = stubsOf(server).call;
  await create({ name: "orders", autoIncrement: { start: "1000" } });
});

describe("the plain route", () => {
  test("gives text, one ID a line, from the same sequence as gRPC", async () => {
    expect(await send("/v1/next/orders")).toMatchObject({
      status: 200,
      text: "1000\n",
      headers: {
        "content-type": "text/plain",
        "ticketd-cluster": (await grpc("getStatus")).clusterId,
      },
    });
    expect((await send("/v1/next/orders?count=3")).text).toBe("1001\n1002\n1003\n");
    expect((await send("/v1/next/orders?format=hex")).text).toBe("3ec\n");
    expect((await send("/v1/next/orders/?Format=Base62+&count=%202&")).text).toBe("gd\nge\n");
    expect((await send("/v1/next/ord%65rs", { body: "{}" })).text).toBe("1007\n");
    expect(await grpc("next", { sequence: "orders" })).toEqual({ id: 1008n });
  });

  test("gives the largest batch, with every digit", async () => {
    const ids = idsIn(await send("/v1/next/default?count=100000"));
    const after = fromBase62((await send("/v1/next/default?format=base62")).text);
    expect([ids.length, isIncreasing([...ids, after])]).toEqual([100_000, true]);
  });

  test("gives texts that sort as their IDs do, as the command line can", async () => {
    const { text } = await send("/v1/next/default?count=200&format=base62-sortable");
    expect(text).toMatch(/^([0-9A-Za-z]+\n){200}$/);
    expect(text.trim().split("\n")).toEqual([...new Set(text.trim().split("\n"))].sort());
  });
});

describe("Connect", () => {
  test("JSON has 64-bit values as strings, and times and durations as proto3 spells them", async () => {
    const snowflake = { epoch: "2020-01-01T09:00:00+09:00", max_window: "1.500s" };
    expect((await create({ name: "events", snowflake })).json).toMatchObject({
      created: true,
      sequence: { snowflake: { epoch: "2020-01-01T00:00:00Z", maxWindow: "1.500s" } },
    });
    expect((await create({ name: "events", snowflake })).json.created).toBe(false);
    const { id } = (await send(NEXT, { json: { sequence: "default" } })).json;
    const decoded = await send("/ticketd.v1.IdService/Decode", {
      json: { sequence: "default", id },
    });
    expect({ ...decoded.json, time: new Date(decoded.json.time) }).toEqual(
      decodeSnowflake(BigInt(id)),
    );
    const { nodes } = (await send(`${ADMIN}/GetStatus`, { body: "" })).json;
    expect(nodes[0].state).toBe("NODE_STATE_UP");
  });

  test("takes JSON as tools send it", async () => {
    const body = '\uFEFF{\r\n  "sequence" : "\\u006frders"\r\n}\r\n';
    for (const headers of [
      { "content-type": "Application/JSON; charset=UTF-8" },
      { "transfer-encoding": "chunked" },
    ]) {
      expect((await send(NEXT, { body, headers })).text).toMatch(/^\{"id":"\d+"\}$/);
    }
  });

  test.each(["JSON", "binary"])("serves every unary RPC to its own client, in %s", async (form) => {
    const transport = createConnectTransport({
      baseUrl: `http://${server.restAddress}`,
      httpVersion: "1.1",
      useBinaryFormat: form === "binary",
    });
    const [ids, admin] = ["IdService", "AdminService"].map((name) =>
      createClient(REGISTRY.getService(`ticketd.v1.${name}`), transport),
    );
    const name = form.toLowerCase();
    const strategy = { case: "autoIncrement", value: { start: String(2n ** 60n) } };
    expect((await admin.createSequence({ sequence: { name, strategy } })).created).toBe(true);
    expect((await ids.next({ sequence: name })).id).toBe(String(2n ** 60n));
    await admin.advanceSequence({ name, past: String(2n ** 61n) });
    const batch = await ids.nextBatch({ sequence: name, count: 2 });
    expect(batch.ids).toEqual([2n ** 61n + 1n, 2n ** 61n + 2n].map(String));
    expect((await admin.getSequence({ name })).sequence.strategy).toMatchObject(strategy);
    expect((await admin.listSequences({})).sequences.map((s) => s.name)).toContain(name);
    expect((await admin.updateSequence({ name, retired: true })).sequence.retired).toBe(true);
    expect((await admin.getStatus({})).ready).toBe(true);
    expect((await ids.decode({ sequence: "default", id: "5" })).counter).toBe(5);
    const error = await ids.next({ sequence: "nope" }).catch((error) => error);
    expect([error.code, error.metadata.get("ticketd-reason")]).toEqual([
      Code.NotFound,
      "UNKNOWN_SEQUENCE",
    ]);
  });
});

const orders = { json: { sequence: "orders" } };
const gzipped = (body) => ({ body, headers: { "content-encoding": "gzip" } });
const having = (headers) => ({ ...orders, headers });

test.each([
  ["/v1/next/nope", {}, 404, "not_found", "UNKNOWN_SEQUENCE", /nope/],
  ["/v1/next/Orders", {}, 400, "invalid_argument", "INVALID_NAME", /Did you mean "orders"/],
  ["/v1/next/", {}, 400, "invalid_argument", "INVALID_NAME", /got ""/],
  ["/v1/next/%zz%ff", {}, 400, "invalid_argument", "INVALID_NAME", /%zz/],
  ["/v1/next/orders?count=0", {}, 400, "invalid_argument", "INVALID_COUNT", /got 0/],
  ["/v1/next/orders?count=100001", {}, 400, "invalid_argument", "INVALID_COUNT", /100000/],
  ["/v1/next/orders?count=1e3", {}, 400, "invalid_argument", "INVALID_COUNT", /digits/],
  ["/v1/next/orders?count=1&count=2", {}, 400, "invalid_argument", "INVALID_ARGUMENT", /twice/],
  ["/v1/next/orders?n=5", {}, 400, "invalid_argument", "INVALID_ARGUMENT", /count and format/],
  [
    "/v1/next/orders?format=oct",
    {},
    400,
    "invalid_argument",
    "INVALID_ARGUMENT",
    /base62, base62-sortable, hex/,
  ],
  ["/v1/next/orders", { body: "count=5" }, 400, "invalid_argument", "INVALID_ARGUMENT", /URL/],
  ["/v1/next/orders", { method: "GET" }, 405, "unimplemented", "POST_REQUIRED", /cache.* twice/],
  [`${NEXT}?message={}`, { method: "GET" }, 405, "unimplemented", "POST_REQUIRED", /cache/],
  ["/", { method: "GET" }, 404, "unimplemented", "UNKNOWN_ROUTE", /v1\/next\/SEQUENCE/],
  ["/ticketd.v1.IdService/StreamBlocks", orders, 404, "unimplemented", "UNKNOWN_ROUTE", /gRPC/],
  [NEXT, { body: "{" }, 400, "invalid_argument", "MALFORMED_MESSAGE", /fields: sequence/],
  [NEXT, { body: "[]" }, 400, "invalid_argument", "MALFORMED_MESSAGE", /NextRequest/],
  [NEXT, { json: { sequence: 5 } }, 400, "invalid_argument", "MALFORMED_MESSAGE", /string/],
  [NEXT, { json: { name: "orders" } }, 400, "invalid_argument", "MALFORMED_MESSAGE", /"name"/],
  [
    NEXT,
    { body: "[".repeat(8000) + "]".repeat(8000) },
    400,
    "invalid_argument",
    "MALFORMED_MESSAGE",
    /JSON/,
  ],
  [
    `${ADMIN}/AdvanceSequence`,
    { body: '{"name": "orders", "past": 9007199254740993}' },
    400,
    "invalid_argument",
    "MALFORMED_MESSAGE",
    /past .* in quotes/,
  ],
  [NEXT, { body: " ".repeat(262_145) }, 413, "resource_exhausted", "REQUEST_TOO_LARGE", /262144/],
  [
    NEXT,
    gzipped(gzipSync(" ".repeat(10_000_000))),
    413,
    "resource_exhausted",
    "REQUEST_TOO_LARGE",
    /262144/,
  ],
  [NEXT, gzipped("{}"), 400, "invalid_argument", "MALFORMED_MESSAGE", /not gzip/],
  [
    NEXT,
    having({ "content-type": "text/plain" }),
    415,
    "invalid_argument",
    "UNSUPPORTED_TYPE",
    /json/,
  ],
  [
    NEXT,
    having({ "content-encoding": "br" }),
    501,
    "unimplemented",
    "UNSUPPORTED_ENCODING",
    /identity/,
  ],
  [NEXT, having({ "ticketd-cluster": "other" }), 503, "unavailable", "WRONG_CLUSTER", /"other"/],
])(
  "%s (row %#) is refused, and costs no ID",
  async (path, options, status, code, reason, message) => {
    const before = await issued();
    expect(await send(path, options)).toMatchObject({
      status,
      reason,
      json: { code, message: expect.stringMatching(message) },
      headers: { "ticketd-cluster": expect.any(String) },
    });
    expect(await issued()).toBe(before);
  },
);

test("a request may be gzipped, as Connect's Python client does by default", async () => {
  const answer = await send(NEXT, gzipped(gzipSync('{"sequence":"orders"}')));
  expect(answer.json).toEqual({ id: expect.stringMatching(/^\d+$/) });
});

describe("a web page", () => {
  test.each([
    { origin: "https://shop.example" },
    { origin: "null" },
    { origin: "http://localhost:3000" },
    { host: "rebound.example:8051" },
    { host: "127.0.0.1.rebound.example" },
    { host: "localhost.rebound.example" },
  ])("that sends %j neither draws nor changes", async (headers) => {
    const json = { sequence: { name: "planted", autoIncrement: {} } };
    for (const answer of [
      await send("/v1/next/orders", { headers }),
      await send(`${ADMIN}/CreateSequence`, { headers, json }),
      await send(NEXT, { headers, method: "OPTIONS" }),
    ]) {
      expect(answer).toMatchObject({ status: 403, reason: "WEB_PAGE_REFUSED" });
      expect(answer.headers).not.toHaveProperty("access-control-allow-origin");
    }
    expect((await grpc("getSequence", { name: "planted" })).reason).toBe("UNKNOWN_SEQUENCE");
  });

  test("is not mistaken for a program on this machine", async () => {
    for (const host of ["localhost", "LOCALHOST:8051", "[::1]:8051", "ids.localhost"]) {
      expect((await send("/v1/next/orders", { headers: { host } })).status).toBe(200);
    }
    const response = await fetch(`http://${server.restAddress}/v1/next/orders`, { method: "POST" });
    expect(response.status).toBe(200);
  });
});

describe("the manual", () => {
  const page = readFileSync(new URL("../../docs/http.md", import.meta.url), "utf8");

  test("gives each reason of HTTP its status", () => {
    const rows = [...page.matchAll(/^\| `([A-Z_]+)` +\| (\d+)/gm)];
    expect(rows.map(([, reason, status]) => `${reason} ${status}`).sort()).toEqual(
      Object.entries(REFUSALS)
        .map(([reason, { status }]) => `${reason} ${status}`)
        .sort(),
    );
  });

  test.skipIf(!HAS_CURL)("has curl commands that work", async () => {
    const script = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, text]) => text).join("");
    const output = await mustRun("sh", [
      "-ec",
      script.replaceAll("127.0.0.1:8051", server.restAddress),
    ]);
    expect(output).toMatch(
      /^\d+\n(\w+\n){3}\{.*"created":true\}INV-000001\n\{"id":"\d+"\}\{.*"start":"1000".*"created":true\}$/,
    );
  });
});

test("pipelined requests are answered in order", async () => {
  const socket = connectTcp(server.restAddress.split(":")[1], "127.0.0.1");
  const request = (last) =>
    `POST ${NEXT} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n` +
    `content-length: 21\r\n${last ? "connection: close\r\n" : ""}\r\n{"sequence":"orders"}`;
  socket.write(request(false).repeat(49) + request(true));
  const text = Buffer.concat(await socket.toArray()).toString();
  const ids = [...text.matchAll(/"id":"(\d+)"/g)].map(([, id]) => BigInt(id));
  expect([ids.length, isIncreasing(ids)]).toEqual([50, true]);
});

test("a request that has begun when the server stops is answered, and told to close", async () => {
  const socket = connectTcp(server.restAddress.split(":")[1], "127.0.0.1");
  socket.write(
    "POST /v1/next/orders HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\n" +
      "content-length: 2\r\n\r\n",
  );
  await once(socket, "data");
  const closed = server.close();
  await until(async () => (await grpc("getStatus")).code === Code.Unavailable);
  socket.write("{}");
  const text = Buffer.concat(await socket.toArray()).toString();
  expect(text).toMatch(/^HTTP\/1.1 200.*Connection: close/s);
  await closed;
});
