// `NumberService`, `AdvanceNumbers` and /v1/assign, as JSON and plain HTTP.
import { beforeAll, describe, expect, test } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { Fleet } from "../support/fleet.js";
import { post } from "../support/http.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";

const YEARLY = { period: DatingPeriod.DATING_PERIOD_YEAR, yearStarts: "04-01" };
const sequences = [
  "orders",
  { name: "plain", gapless: {} },
  { name: "others", gapless: {} },
  { name: "invoices", gapless: { dated: YEARLY }, template: "{yyyy}-{yy_end}/{n:4}" },
];
const callers = {
  billing: { tokens: ["s3cret-A"], sequences: ["invoices", "plain", "orders"], admin: true },
};

describe.skipIf(!programs.postgres)("a gapless sequence", () => {
  let server;
  beforeAll(async () => {
    const pg = await Postgres.create();
    server = await (
      await Fleet.within([pg, pg, pg], { sequences })
    ).serve({ restListen: 0, callers });
  });
  const send = (path, options) => post(server.restAddress, path, { token: "s3cret-A", ...options });
  const assign = (path, key) =>
    send(`/v1/assign/${path}`, { headers: key === undefined ? {} : { "idempotency-key": key } });
  async function rpc(method, json) {
    const service = { Advance: "Admin", Next: "Id", ToText: "Id", Parse: "Id" };
    const [, name = "Number"] =
      Object.entries(service).find(([key]) => method.startsWith(key)) ?? [];
    const answer = await send(`/ticketd.v1.${name}Service/${method}`, { json });
    return answer.reason ? { reason: answer.reason, ...answer.json } : answer.json;
  }

  test("gives a key one number on every route, and finds it by key, number and text", async () => {
    expect((await assign("invoices?scope=caf%C3%A9&date=2027-03-31", "a b")).text).toBe(
      "2026-27/0001\n",
    );
    const asked = { sequence: "invoices", scope: "café" };
    const { entry } = await rpc("Assign", { ...asked, key: "a b" });
    expect(entry).toEqual({
      kind: "ENTRY_KIND_ASSIGNED",
      scope: "café",
      period: "2026-04-01",
      date: "2027-03-31",
      number: "1",
      key: "a b",
      text: "2026-27/0001",
      caller: "billing",
      assignedAt: expect.stringMatching(/^20.*Z$/),
    });
    expect(await rpc("FindNumber", { ...asked, key: "a b" })).toEqual({ entry });
    expect(await rpc("FindNumber", { ...asked, number: 1, date: "2026-05-05" })).toEqual({ entry });
    const parsed = { id: "1", scope: "café", period: "2026-04-01" };
    expect(await rpc("ParseText", { ...asked, texts: [entry.text] })).toEqual({
      results: [{ parsed }],
    });
    expect(await rpc("ToText", { sequence: "invoices", ids: [parsed] })).toEqual({
      texts: [entry.text],
    });
    expect(await assign("invoices?scope=caf%C3%A9&date=2027-04-01", "a b")).toMatchObject({
      status: 409,
      reason: "KEY_REUSED",
    });
  });

  test.each([
    ["plain?scope=refused", undefined, /one Idempotency-Key/],
    ["plain?scope=refused", "", /one Idempotency-Key/],
    ["plain?scope=refused", ["a", "b"], /one Idempotency-Key/],
    ["plain?scope=refused", "café", /printable ASCII/],
    ["plain?scope=refused", "k".repeat(256), /1 to 255 bytes/],
    ["plain?scope=refused&tenant=a", "k", /are scope and date/],
    ["plain?scope=refused&scope=b", "k", /given twice/],
    ["plain?scope=refused&date=1999-01-01", "k", /2000 to 2099/],
    ["plain?scope=caf%E9", "k", /percent-encoded UTF-8/],
    ["plain?scope=a%0Ab", "k", /no control characters/],
    ["invoices?scope=refused&date=31.3.2026", "k", /date/],
    ["orders", "k", /keeps no keys/],
  ])("refuses /v1/assign/%s with the key %j", async (path, key, message) => {
    expect(await assign(path, key)).toMatchObject({
      status: 400,
      text: expect.stringMatching(message),
    });
    expect((await rpc("ListNumbers", { sequence: "plain", scope: "refused" })).entries).toEqual([]);
  });

  test("makes no one key of two that are not UTF-8", async () => {
    const json = Buffer.from('{"sequence":"plain","key":"caf\xe9"}', "latin1");
    const proto = Buffer.from("\x0a\x05plain\x1a\x04caf\xe9", "latin1");
    const path = "/ticketd.v1.NumberService/Assign";
    expect((await send(path, { body: json })).status).toBe(400);
    const headers = { "content-type": "application/proto" };
    expect((await send(path, { body: proto, headers })).status).toBe(400);
  });

  test("gives each request of a batch its own result, in order", async () => {
    const names = ["plain", "others", "invoices", "orders", "plain", "plain", "plain", "Bad"];
    const keys = ["x", "x", "x", "x", "", "y", "x", "x"];
    const requests = names.map((sequence, at) => ({ sequence, scope: "batch", key: keys[at] }));
    const { results } = await rpc("AssignBatch", { requests });
    expect(results.map(({ entry, error }) => entry?.number ?? error.reason)).toEqual([
      ...["1", "SEQUENCE_FORBIDDEN", "1", "WRONG_STRATEGY"],
      ...["INVALID_ARGUMENT", "2", "1", "INVALID_NAME"],
    ]);
    for (const count of [0, 1001]) {
      const answer = await rpc("AssignBatch", { requests: Array(count).fill({ key: "k" }) });
      expect(answer.reason).toBe("INVALID_COUNT");
    }
  });

  test("lists its ledger in pages, with what was advanced past", async () => {
    const advances = [{ scope: "pages", past: 40 }];
    const advance = (more) => rpc("AdvanceNumbers", { name: "plain", advances, ...more });
    expect(await advance({ dryRun: true })).toMatchObject({ sequence: { name: "plain" } });
    expect([(await advance()).advanced, (await advance()).advanced]).toEqual([1, 0]);
    const requests = Array.from({ length: 1000 }, (_, at) => ({
      sequence: "plain",
      scope: "pages",
      key: `${at}`,
    }));
    await rpc("AssignBatch", { requests });
    const entries = [];
    let pageToken = "";
    do {
      const page = await rpc("ListNumbers", {
        sequence: "plain",
        scope: "pages",
        pageSize: 300,
        pageToken,
      });
      entries.push(...page.entries);
      pageToken = page.nextPageToken;
    } while (pageToken);
    expect(entries.shift()).toMatchObject({
      kind: "ENTRY_KIND_ADVANCED",
      firstNumber: "1",
      number: "40",
    });
    expect(entries.map(({ key, text }) => `${key} ${text}`)).toEqual(
      requests.map((_, at) => `${at} ${at + 41}`),
    );
  });

  test.each([
    ["ListNumbers", { sequence: "plain", pageToken: "?" }, "INVALID_ARGUMENT"],
    [
      "ListNumbers",
      { sequence: "plain", pageToken: btoa('["\\u0000","","1"]') },
      "INVALID_ARGUMENT",
    ],
    ["FindNumber", { sequence: "plain" }, "INVALID_ARGUMENT"],
    ["FindNumber", { sequence: "plain", key: "never" }, "UNKNOWN_NUMBER"],
    ["AdvanceNumbers", { name: "plain" }, "INVALID_COUNT"],
    ["AdvanceNumbers", { name: "orders", advances: [{ past: 1 }] }, "WRONG_STRATEGY"],
    ["Next", { sequence: "plain" }, "WRONG_STRATEGY"],
    ["NextText", { sequence: "plain" }, "WRONG_STRATEGY"],
    ["Assign", { sequence: "others", key: "k" }, "SEQUENCE_FORBIDDEN"],
    ["FindNumber", { sequence: "others", key: "k" }, "SEQUENCE_FORBIDDEN"],
    ["ListNumbers", { sequence: "others" }, "SEQUENCE_FORBIDDEN"],
    ["AdvanceNumbers", { name: "others", advances: [{ past: 1 }] }, "SEQUENCE_FORBIDDEN"],
  ])("answers %s of %j with %s", async (method, request, reason) => {
    expect(await rpc(method, request)).toMatchObject({ reason });
  });
});
