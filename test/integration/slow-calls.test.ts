// What a server tells a caller whose request waits for slow nodes, and what it spends meanwhile.
import { once } from "node:events";
import { Agent } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { idsOf } from "../../client/common/blocks/block.js";
import { Fleet, times } from "../support/fleet.js";
import { idsIn, post } from "../support/http.js";
import { stubsOf } from "../support/in-process.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { defer, until } from "../support/resources.js";
import { slow, UNWRITABLE } from "../support/sickness.js";

describe.skipIf(!programs.postgres)("a server", () => {
  let pg, fleet, server, call;
  beforeAll(async () => {
    pg = await Postgres.create();
    const sequences = ["orders", "cold", { name: "tickets", ordered: {} }];
    fleet = await Fleet.within([pg], { sequences });
    server = await fleet.serve({ restListen: 0 });
    ({ call } = stubsOf(server));
  });
  const nextTicket = async () => (await call("next", { sequence: "tickets" })).id;
  const slowDown = async () => defer(await slow(pg, fleet.urls[0], 300));
  function asking() {
    const stubs = stubsOf(server);
    stubs.metadata.set("ticketd-working-ms", "40");
    return stubs;
  }

  test("answers NextBlocks as it does a request on a stream", async () => {
    const snowflake = await call("nextBlocks", { sequence: "default", count: 5000 });
    expect([idsOf(snowflake.blocks).length, snowflake.maxAgeMs]).toEqual([5000, 1000]);
    expect(await call("nextBlocks", { sequence: "tickets", count: 2 })).toMatchObject({
      blocks: [{ step: 1n, count: 2 }],
      ordered: true,
    });
    const json = { sequence: "orders", count: 3 };
    const { text } = await post(server.restAddress, "/ticketd.v1.IdService/NextBlocks", { json });
    expect(JSON.parse(text).blocks).toMatchObject([{ first: expect.any(String), count: 3 }]);
    expect((await call("nextBlocks", { sequence: "orders" })).reason).toBe("INVALID_COUNT");
  });

  test("spends no ordered number on a cache, or on a request with an Idempotency-Key", async () => {
    const before = await nextTicket();
    const forCache = (sequence) => call("nextBlocks", { sequence, count: 9, forCache: true });
    expect((await forCache("tickets")).reason).toBe("WRONG_STRATEGY");
    expect(idsOf((await forCache("orders")).blocks)).toHaveLength(9);
    const keyed = (path) => post(server.restAddress, path, { headers: { "idempotency-key": "a" } });
    for (const query of ["", "?count=2", "?format=text"]) {
      expect(await keyed(`/v1/next/tickets${query}`)).toMatchObject({
        reason: "WRONG_STRATEGY",
        text: expect.stringMatching(/gapless.*\/v1\/assign/),
      });
    }
    expect(idsIn(await keyed("/v1/next/orders"))).toHaveLength(1);
    expect(await nextTicket()).toBe(before + 1n);
  });

  test("says on a stream that it is working, if asked, and only of an ordered sequence", async () => {
    await call("decode", { sequence: "cold", id: 1n });
    await slowDown();
    const responsesOf = ({ ids, metadata }, sequence) =>
      ids.streamBlocks(metadata).end({ sequence, count: 1 }).toArray();
    const told = await responsesOf(asking(), "tickets");
    expect(told.pop()).toMatchObject({ blocks: [{ count: 1 }], working: undefined });
    expect(told[0]).toMatchObject({ blocks: [], working: true });
    expect(await responsesOf(stubsOf(server), "tickets")).toHaveLength(1);
    expect(await responsesOf(asking(), "cold")).toHaveLength(1);
  });

  test("sends a unary call's headers while it waits, if asked", async () => {
    const before = await nextTicket();
    const { ids, metadata } = asking();
    const cure = await UNWRITABLE.locked(pg, fleet.urls[0]);
    let answered;
    const answer = new Promise((resolve) => (answered = resolve));
    const request = { sequence: "tickets", count: 1 };
    const asked = ids.nextBlocks(request, metadata, (error, response) =>
      answered(error ?? response),
    );
    const [headers] = await once(asked, "metadata");
    expect(headers.get("ticketd-cluster")).toHaveLength(1);
    await cure();
    expect(idsOf((await answer).blocks)).toEqual([before + 1n]);
  });

  test("keeps to Connect's timeout header", async () => {
    const within = (timeout) =>
      post(server.restAddress, "/ticketd.v1.IdService/Next", {
        json: { sequence: "tickets" },
        headers: { "connect-timeout-ms": timeout },
      });
    expect((await within("9999999999")).status).toBe(200);
    expect((await within("soon")).reason).toBe("INVALID_ARGUMENT");
    await slowDown();
    expect(await within("100")).toMatchObject({ status: 504, json: { code: "deadline_exceeded" } });
    expect((await within("20000")).status).toBe(200);
  });

  test("fails no request of a busy connection when it stops", async () => {
    const stopping = await fleet.serve({ restListen: 0, drainTimeoutMs: 5000 });
    const agent = new Agent({ keepAlive: true });
    defer(() => agent.destroy());
    let answers = 0;
    const callers = times(8, async () => {
      // As a balancer does, it takes a connection that is told to close to another server.
      for (let last; last?.headers.connection !== "close"; answers++) {
        last = await post(stopping.restAddress, "/v1/next/orders", { agent });
        expect(last.status).toBe(200);
        await sleep(2);
      }
    });
    await until(() => answers > 50);
    await Promise.all([stopping.close(), callers]);
  });
});
