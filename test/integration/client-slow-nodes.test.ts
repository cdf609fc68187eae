// Slow nodes, or a busy caller, are no reason to ask a second server for an ordered sequence's numbers.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { Proxy } from "../support/proxy.js";

/** Above what a loaded machine takes from a server, which would then be silent indeed. */
const HEDGE_MS = 300;

describe.skipIf(!programs.postgres)("an ordered sequence skips no number", () => {
  let fleet, link;
  beforeAll(async () => {
    const postgres = await Postgres.create();
    const sequences = ["a", "b", "c", "d", "e"].map((name) => ({ name, ordered: {} }));
    fleet = await Fleet.within([postgres], { sequences });
    const url = new URL(fleet.urls[0]);
    link = await Proxy.start(Number(url.port));
    url.port = link.port;
    await fleet.setUrls([`${url}`]);
    await times(2, () => fleet.addServer());
  });

  async function drawThroughSlowSpell(servers, draw) {
    const client = connect(fleet.servers.slice(0, servers), { hedgeAfterMs: HEDGE_MS });
    link.delayMs = 0;
    const ids = [await draw(client)];
    link.delayMs = 0.75 * HEDGE_MS;
    for (let calls = 0; calls < 2; calls++) ids.push(await draw(client));
    link.delayMs = 0;
    await sleep(HEDGE_MS);
    return [...ids, await draw(client)];
  }

  test.each([
    ["next", 2, (client) => client.next("a")],
    ["next", 1, (client) => client.next("b")],
    ["nextText", 2, async (client) => (await client.nextText("c")).id],
  ])("while its nodes are slow, for %s on %i servers", async (_, servers, draw) => {
    expect(await drawThroughSlowSpell(servers, draw)).toEqual([1n, 2n, 3n, 4n]);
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
