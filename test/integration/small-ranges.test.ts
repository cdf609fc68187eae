import { beforeAll, describe, expect, test } from "vitest";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { markOn, TestCluster } from "../support/test-cluster.js";

const STEP = 2n;

describe.skipIf(!programs.postgres)("of a small range", () => {
  let cluster;
  beforeAll(async () => {
    const postgres = await Postgres.create();
    cluster = await TestCluster.create([postgres, postgres], []);
  });

  const create = (name, max) =>
    cluster.onNewServer(({ admin }) => admin.createSequence({ name, autoIncrement: { max } }));

  test.each([10_000, 5001])("a request for %i that cannot fit costs nothing", async (count) => {
    const name = `seats${count}`;
    await create(name, 9999n);
    await expect(
      cluster.onNewServer((client) => client.nextBatch(name, count)),
    ).rejects.toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
    expect(await cluster.onNewServer((client) => client.next(name))).toBeLessThan(100n);
  });

  test("a default prefetch and its server hold at most a twentieth", async () => {
    const [max, used] = [999_999n, 5000n];
    await create("codes", max);
    await cluster.onNewServer(async (client) => {
      const cache = client.prefetch("codes");
      for (let taken = 0n; taken < used; taken++) await cache.next();
    });
    for (const url of cluster.urls)
      expect(await markOn(url, "codes")).toBeLessThanOrEqual(STEP * used + max / 20n);
  });
});
