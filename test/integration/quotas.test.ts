// `idsPerSecond` of the callers file.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { post } from "../support/http.js";
import { stubsOf } from "../support/in-process.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";

const callerWith = (name, idsPerSecond) => [
  name,
  { tokens: [`s3cret-${name}`], sequences: ["*"], idsPerSecond },
];
const QUOTAS = { runaway: 2000, free: undefined, one: 1, few: 5, clerk: 3, cache: 50 };

describe.skipIf(!programs.postgres)("a caller with a quota", () => {
  let server;
  const callAs = (name) => stubsOf(server, `s3cret-${name}`).call;
  const postAs = (name, path, json) =>
    post(server.restAddress, path, { json, token: `s3cret-${name}` });
  beforeAll(async () => {
    const sequences = ["orders", { name: "invoices", gapless: {} }];
    const fleet = await Fleet.within([await Postgres.create()], { sequences });
    const callers = Object.fromEntries(Object.entries(QUOTAS).map((each) => callerWith(...each)));
    server = await fleet.serve({ restListen: 0, callers });
  });

  test("gets it within a fifth when it loops for ten seconds, and another has no failure", async () => {
    const [runaway, free] = [callAs("runaway"), callAs("free")];
    const endMs = performance.now() + 10_000;
    const refusals = new Set();
    let [given, others] = [0, 0];
    const loop = times(4, async () => {
      while (performance.now() < endMs) {
        const { ids, reason } = await runaway("nextBatch", { sequence: "orders", count: 100 });
        if (ids) given += ids.length;
        else refusals.add(reason);
      }
    });
    for (; performance.now() < endMs; others += 1000, await sleep(20))
      expect((await free("nextBatch", { sequence: "orders", count: 1000 })).ids).toHaveLength(1000);
    await loop;
    expect([...refusals]).toEqual(["QUOTA_EXCEEDED"]);
    expect(given).toBeGreaterThanOrEqual(16_000);
    expect(given).toBeLessThanOrEqual(24_000);
    expect(others).toBeGreaterThan(given);
  });

  test("is told when to try again, and is served then", async () => {
    expect((await postAs("one", "/v1/next/orders")).status).toBe(200);
    const { status, reason, headers } = await postAs("one", "/v1/next/orders");
    expect([status, reason, headers["retry-after"]]).toEqual([429, "QUOTA_EXCEEDED", "1"]);
    const error = await connect(server, { token: "s3cret-one" })
      .next("orders")
      .catch((e) => e);
    expect(error).toMatchObject({ code: 8, reason: "QUOTA_EXCEEDED" });
    expect(error.retryAfterMs).toBeLessThanOrEqual(Number(headers["ticketd-retry-after-ms"]));
    const { ids, metadata } = stubsOf(server, "s3cret-one");
    const refusal = await new Promise((end) => ids.next({ sequence: "orders" }, metadata, end));
    const [pushback] = refusal.metadata.get("grpc-retry-pushback-ms");
    expect(pushback).toMatch(/^\d+$/);
    expect([pushback]).toEqual(refusal.metadata.get("ticketd-retry-after-ms"));
    await sleep(error.retryAfterMs + 2);
    expect((await postAs("one", "/v1/next/orders")).status).toBe(200);
  });

  test("pays nothing for a call that fails, and may not ask for over a second's worth", async () => {
    const call = callAs("few");
    const tooMany = await postAs("few", "/v1/next/orders?count=6");
    expect([tooMany.reason, tooMany.headers["ticketd-max-count"]]).toEqual([
      "COUNT_ABOVE_RATE",
      "5",
    ]);
    expect((await call("nextBatch", { sequence: "nope", count: 5 })).reason).toBe(
      "UNKNOWN_SEQUENCE",
    );
    expect((await call("nextBlocks", { sequence: "orders", count: 5 })).maxCached).toBe(5);
    expect((await call("nextText", { sequence: "orders", count: 5 })).reason).toBe(
      "QUOTA_EXCEEDED",
    );
  });

  test("has a batch of keys numbered as far as it reaches", async () => {
    const requests = ["a", "b", "c", "d", "e"].map((key) => ({ sequence: "invoices", key }));
    const { json } = await postAs("clerk", "/ticketd.v1.NumberService/AssignBatch", { requests });
    expect(json.results.map(({ entry, error }) => entry?.number ?? error.reason)).toEqual([
      ...["1", "2", "3"],
      ...["QUOTA_EXCEEDED", "QUOTA_EXCEEDED"],
    ]);
    expect(json.results[3].error.retryAfterMs).toBeGreaterThan(0);
  });

  test("has its prefetch slowed down, with no failure", async () => {
    const prefetch = connect(server, { token: "s3cret-cache" }).prefetch("orders");
    const startedMs = performance.now();
    const ids = new Set();
    for (let n = 0; n < 100; n++) ids.add(await prefetch.next());
    expect(ids.size).toBe(100);
    expect(performance.now() - startedMs).toBeGreaterThan(950);
  });
});
