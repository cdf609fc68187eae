import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { markOn } from "../support/nodes.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

const STEP = 2n;

describe.skipIf(!programs.postgres)("of a small range", () => {
  let fleet;
  beforeAll(async () => {
    const postgres = await Postgres.create();
    fleet = await Fleet.within([postgres, postgres], { sequences: [] });
  });

  const create = (name, max) =>
    fleet.onNewServer(({ admin }) => admin.createSequence({ name, autoIncrement: { max } }));

  test("a request that cannot fit costs nothing", async () => {
    const [name, count] = ["seats", 10_000];
    await create(name, 9999n);
    await expect(
      fleet.onNewServer((client) => client.nextBatch(name, count)),
    ).rejects.toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
    expect(await fleet.onNewServer((client) => client.next(name))).toBeLessThan(100n);
  });

  test("a default prefetch and its server hold at most a twentieth", async () => {
    const [max, used] = [999_999n, 5000n];
    await create("codes", max);
    await fleet.onNewServer(async (client) => {
      const cache = client.prefetch("codes");
      for (let taken = 0n; taken < used; taken++) await cache.next();
      // Refills go on in the background.
      await until(async () => {
        const before = await markOn(fleet.urls[0], "codes");
        await sleep(1000);
        return before === (await markOn(fleet.urls[0], "codes"));
      });
    });
    for (const url of fleet.urls)
      expect(await markOn(url, "codes")).toBeLessThanOrEqual(STEP * used + max / 20n);
  });
});
