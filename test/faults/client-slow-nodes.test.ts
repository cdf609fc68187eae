// Slow nodes, or a busy caller, are no reason to ask a second server for an ordered sequence's numbers.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect, Fleet, PATIENT, times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { Proxy } from "../support/proxy.js";

/** Above what a loaded machine takes from a server, which would then be silent indeed. */
const HEDGE_MS = 300;

describe.skipIf(!programs.postgres)("an ordered sequence skips no number", () => {
  let fleet, link;
  beforeAll(async () => {
    const postgres = await Postgres.create();
    const sequences = ["a", "b", "c", "d", "e", "f"].map((name) => ({ name, ordered: {} }));
    fleet = await Fleet.within([postgres], { sequences });
    const url = new URL(fleet.urls[0]);
    link = await Proxy.start(Number(url.port));
    url.port = link.port;
    await fleet.setUrls([`${url}`]);
    await times(2, () => fleet.addServer());
  });

  test.each([
    ["next", 1, 2, (client) => client.next("a")],
    ["next", 16, 2, (client) => client.next("b")],
    ["nextText", 1, 2, async (client) => (await client.nextText("c")).id],
    ["next", 1, 1, (client) => client.next("f")],
  ])("while a write takes 700 ms, for %s by %i on %i servers", async (_, callers, count, draw) => {
    const servers = fleet.servers.slice(0, count);
    // A server that has the sequence in hand would begin its round at once.
    for (const server of servers) await draw(connect(server, PATIENT));
    const client = connect(servers, { hedgeAfterMs: HEDGE_MS });
    await draw(client);
    const ids = [await draw(client)];
    link.delayMs = 350;
    onTestFinished(() => void (link.delayMs = 0));
    for (let calls = 0; calls < 2; calls++) ids.push(...(await times(callers, () => draw(client))));
    link.delayMs = 0;
    await sleep(HEDGE_MS);
    ids.push(await draw(client));
    expect(ids).toEqual(ids.map((_, at) => ids[0] + BigInt(at)));
  });

  test("while the caller blocks its own event loop", async () => {
    const client = connect(fleet.servers, { hedgeAfterMs: HEDGE_MS });
    const ids = [];
    for (let calls = 0; calls < 3; calls++) {
      const id = client.next("d");
      setImmediate(() =>
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2 * HEDGE_MS),
      );
      ids.push(await id);
    }
    expect([...ids, await client.next("d")]).toEqual([1n, 2n, 3n, 4n]);
  });

  test("for a prefetch that it refuses", async () => {
    const client = connect(fleet.servers, { hedgeAfterMs: HEDGE_MS });
    await expect(client.prefetch("e").next()).rejects.toMatchObject({ reason: "WRONG_STRATEGY" });
    expect(await client.next("e")).toBe(1n);
  });
});
