// Named callers, on both transports.
import { beforeAll, describe, expect, test } from "vitest";
import { Auth } from "../../server/api/auth.js";
import { changesOf } from "../../server/options.js";
import { statusFor } from "../../server/api/status.js";
import { post } from "../support/http.js";
import { serve, stubsOf } from "../support/in-process.js";

const callers = {
  billing: { tokens: ["s3cret-A", "s3cret-B"], sequences: ["invoices", "billing.*"], admin: true },
  search: { tokens: ["s3cret-C"], sequences: ["hidden*"] },
};
const OWN = ["billing.a", "billing.b", "invoices"];
const OTHERS = ["billing", "billingx", "hidden", "hidden-2", "invoices2"];
const ID_SERVICE = ["next", "nextBatch", "nextBlocks", "nextText", "toText", "parseText", "decode"];
const lines = [];
let server;

const TRANSPORTS = {
  gRPC: (token) => stubsOf(server, token).call,
  HTTP:
    (token) =>
    async (method, request = {}) => {
      const service = ID_SERVICE.includes(method) ? "IdService" : "AdminService";
      const path = `/ticketd.v1.${service}/${method[0].toUpperCase()}${method.slice(1)}`;
      const body = JSON.stringify(request, (_, v) => (typeof v === "bigint" ? String(v) : v));
      const { reason, json } = await post(server.restAddress, path, { token, body });
      return { ...json, reason };
    },
};

const creating = (name, autoIncrement = {}) => ({
  sequence: { name, highestMark: 0n, ceiling: 0n, autoIncrement },
});
const text = (value) => JSON.stringify(value, (_, v) => (typeof v === "bigint" ? String(v) : v));

beforeAll(async () => {
  const at = (level) => (fields, message) => lines.push({ level, ...fields, message });
  server = await serve({
    inMemory: true,
    restListen: 0,
    httpListen: 0,
    callers,
    tokens: ["s3cret-any"],
    adminTokens: ["s3cret-admin"],
    log: { info: at("info"), warn: at("warn"), error: at("error") },
  });
  const call = TRANSPORTS.gRPC("s3cret-admin");
  for (const name of [...OTHERS, ...OWN]) {
    // Nearly used up, so that each has a warning in the status.
    await call("createSequence", creating(name, { max: 100_000n }));
    await call("advanceSequence", { name, past: 95_000n, confirmJump: true });
    await call("next", { sequence: name });
  }
});

describe.each(Object.keys(TRANSPORTS))("over %s", (transport) => {
  const as = TRANSPORTS[transport];

  test("a caller draws from and changes its own sequences, with either token", async () => {
    for (const sequence of OWN)
      expect(await as("s3cret-A")("next", { sequence })).toHaveProperty("id");
    const jump = { name: "billing.a", past: 95_001n, confirmJump: true };
    const changed = await as("s3cret-B")("advanceSequence", jump);
    expect(changed.sequence.name).toBe("billing.a");
  });

  test("another's sequence gets the same answer as one that does not exist", async () => {
    const requests = (name) => ({
      next: { sequence: name },
      nextBatch: { sequence: name, count: 2 },
      nextBlocks: { sequence: name, count: 2 },
      nextText: { sequence: name },
      toText: { sequence: name, ids: [{ id: 1n }] },
      parseText: { sequence: name, texts: ["1"] },
      decode: { sequence: name, id: 1n },
      getSequence: { name },
      advanceSequence: { name, past: 99_000n },
      updateSequence: { name, retired: true },
      createSequence: creating(name),
    });
    const call = as("s3cret-A");
    for (const name of [...OTHERS, "default", "absent"]) {
      for (const [method, request] of Object.entries(requests(name))) {
        expect(await call(method, request)).toMatchObject({
          reason: "SEQUENCE_FORBIDDEN",
          message: expect.stringContaining(
            `"billing" may not use a sequence named "${name}". Correct`,
          ),
        });
      }
    }
  });

  test("a misspelt name gets a suggestion, from the caller's own sequences only", async () => {
    const messageFor = async (token, sequence) => (await as(token)("next", { sequence })).message;
    expect(await messageFor("s3cret-any", "hiddne-2")).toMatch(/did you mean hidden-2\?$/);
    // "billing" and "billingx" are as near, and are not this caller's.
    expect(await messageFor("s3cret-A", "billing.")).toMatch(/did you mean billing\.a\?$/);
    expect(await messageFor("s3cret-A", "billing.new-one")).toContain("Create it");
  });

  test("pages, their tokens and the status name only its own", async () => {
    const call = as("s3cret-A");
    const pages = [];
    for (let pageToken = ""; pages.length === 0 || pageToken;) {
      const page = await call("listSequences", { pageSize: 1, pageToken });
      pageToken = page.nextPageToken;
      pages.push([page.sequences.map(({ name }) => name), atob(pageToken)]);
    }
    expect(pages).toEqual(OWN.map((name) => [[name], name === "invoices" ? "" : name]));
    const status = await call("getStatus");
    expect(status.sequences.map(({ name }) => name).sort()).toEqual(OWN);
    expect(status.warnings).toHaveLength(OWN.length);
    expect(text(status)).not.toMatch(/hidden|billingx|invoices2/);
    expect(text(await as("s3cret-any")("getStatus"))).toContain("hidden");
  });

  test.each([
    [undefined, "TOKEN_MISSING", "TOKEN_MISSING"],
    ["s3cret-Z", "TOKEN_WRONG", "TOKEN_WRONG"],
    ["s3cret-C", undefined, "ADMIN_REQUIRED"],
    ["s3cret-any", undefined, "ADMIN_REQUIRED"],
    ["s3cret-admin", undefined, undefined],
  ])("the token %s gets %s for a draw and %s for a change", async (token, draw, change) => {
    expect((await as(token)("next", { sequence: "hidden" })).reason).toBe(draw);
    expect((await as(token)("advanceSequence", { name: "hidden", past: 1n })).reason).toBe(change);
  });

  test("each change is one line of the log, with the caller's name", async () => {
    const call = as("s3cret-C-admin");
    const name = `made-by-${transport.toLowerCase()}`;
    const ops = { tokens: ["s3cret-C-admin"], sequences: ["made-*"], admin: true };
    await server.reload({ callers: { ...callers, ops } });
    lines.length = 0;
    await call("createSequence", creating(name));
    await call("createSequence", creating(name));
    await call("advanceSequence", { name, past: 2n ** 60n + 1n });
    await call("createSequence", creating(name, { start: 7n }));
    await call("updateSequence", { name, retired: true });
    await call("updateSequence", { name, retired: true });
    await call("getSequence", { name });
    const common = { caller: "ops", sequence: name, peer: expect.stringContaining("127.0.0.1:") };
    expect(lines.filter(({ message }) => message.startsWith("admin"))).toMatchObject([
      { ...common, level: "info", method: "CreateSequence" },
      {
        ...common,
        level: "info",
        method: "AdvanceSequence",
        request: { past: "1152921504606846977" },
      },
      { ...common, level: "warn", method: "CreateSequence" },
      { ...common, level: "info", method: "UpdateSequence", request: { retired: true } },
    ]);
    expect(JSON.stringify(lines)).not.toContain("s3cret");
  });
});

test("the plain route and each request of a stream are checked too", async () => {
  const plain = await post(server.restAddress, "/v1/next/hidden?count=2", { token: "s3cret-A" });
  expect(plain).toMatchObject({ status: 403, reason: "SEQUENCE_FORBIDDEN" });
  const { ids, metadata } = stubsOf(server, "s3cret-A");
  const stream = ids.streamBlocks(metadata);
  const responses = stream[Symbol.asyncIterator]();
  stream.write({ sequence: "invoices", count: 1 });
  expect((await responses.next()).value.blocks).toHaveLength(1);
  await server.reload({ callers: { ...callers, billing: { ...callers.billing, sequences: [] } } });
  stream.write({ sequence: "invoices", count: 1 });
  await expect(responses.next()).rejects.toMatchObject({ code: 7 });
});

test("the metrics count by caller", async () => {
  await server.reload({ callers: { counted: { tokens: ["s3cret-D"], sequences: ["default"] } } });
  for (const as of Object.values(TRANSPORTS)) {
    for (const sequence of ["default", "default", "hidden"])
      await as("s3cret-D")("next", { sequence });
  }
  const metrics = await (await fetch(`http://${server.httpAddress}/metrics`)).text();
  expect(metrics).toContain('ticketd_caller_answers_total{caller="counted"} 4\n');
  expect(metrics).toContain(
    'ticketd_caller_errors_total{caller="counted",reason="SEQUENCE_FORBIDDEN"} 2\n',
  );
  expect(metrics).not.toMatch(/^ticketd_tls_certificate/m);
});

test("a guessable token draws a warning, which does not hold it", async () => {
  lines.length = 0;
  await server.reload({
    tokens: ["hunter2"],
    callers: { qa: { tokens: ["password"], sequences: [] } },
  });
  expect(lines.map(({ message }) => message)).toEqual([
    expect.stringMatching(/^the option tokens has a guessable token/),
    expect.stringMatching(/^the caller "qa" has a guessable token/),
  ]);
  expect(JSON.stringify(lines)).not.toMatch(/hunter2|password/);
});

test("a named caller with no admin right changes nothing, even on loopback", () => {
  const auth = Object.assign(new Auth({ callers }), { local: true });
  expect(() => auth.identify("caller", undefined)).toThrow(/needs a token/);
  expect(() => auth.require("admin", auth.identify("admin", "Bearer s3cret-C"))).toThrow(
    /admin: true/,
  );
});

test.each([
  [{ callers: { ...callers, twin: callers.search } }, /"search" and "twin" share a token/],
  [{ tokens: ["s3cret-A"] }, /"\(token\)" and "billing" share a token/],
  [{ callers: { a: { tokens: ["s3cret-A"], sequences: "orders" } } }, /sequences must be an array/],
  [{ callers: { a: { tokens: ["s3cret-A"], sequences: ["a|b"] } } }, /must be a sequence's name/],
  [{ callers: { "(token)": callers.search } }, /must be named/],
  [{ callers: { constructor: callers.search } }, /may not have the names/],
])("callers that are wrong (%#) are refused, and the old ones stay", (options, message) => {
  const auth = new Auth({ callers });
  expect(() => auth.setTokens(changesOf(options))).toThrow(message);
  expect(auth.identify("caller", "Bearer s3cret-A").name).toBe("billing");
});

test("what is said of a node does not reach a named caller", () => {
  const search = new Auth({ callers }).identify("caller", "Bearer s3cret-C");
  const problem = "it has forgotten a mark of invoices";
  const own = 'the time bits of sequence "hidden" run out';
  const items = [
    { code: "node", text: problem },
    { code: "range-low", sequence: "hidden", text: own },
  ];
  const status = {
    nodes: [{ state: 3, problem }],
    sequences: [],
    warnings: [problem, own],
    problems: { items },
  };
  expect(text(statusFor(search, status))).not.toContain("invoices");
  expect(statusFor(search, status).warnings).toEqual([own]);
});
