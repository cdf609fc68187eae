// Ordered sequences on one node. test/failover/ordered.test.ts has three, and their faults.
import { once } from "node:events";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { systemRuntime } from "../../server/system/runtime.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { serve, stubsOf } from "../support/in-process.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { defer, until } from "../support/resources.js";

test("on the embedded node every RPC counts on", async () => {
  const server = await serve({ inMemory: true, restListen: 0 });
  const client = connect(server);
  const { call, ids } = stubsOf(server);
  const sequence = "invoices";
  await client.admin.createSequence({ name: sequence, ordered: {} });

  expect(await call("next", { sequence })).toEqual({ id: 1n });
  expect(await call("nextBatch", { sequence, count: 2 })).toEqual({ ids: [2n, 3n] });
  const stream = ids.streamBlocks().end({ sequence, count: 4 });
  expect(await once(stream, "data")).toMatchObject([
    { blocks: [{ first: 4n, step: 1n, count: 4 }], ordered: true },
  ]);
  const url = `http://${server.restAddress}/v1/next/${sequence}?count=2`;
  expect(await (await fetch(url, { method: "POST" })).text()).toBe("8\n9\n");
  expect(await times(3, () => client.next(sequence))).toEqual([10n, 11n, 12n]);
  expect(await call("decode", { sequence, id: 1n })).toMatchObject({ reason: "WRONG_STRATEGY" });
  await expect(client.prefetch(sequence, { onError() {} }).next()).rejects.toThrow(/is ordered/);

  const { admin } = client;
  expect(await admin.getSequence(sequence)).toMatchObject({
    ordered: { start: 1n },
    highestMark: 12n,
  });
  expect((await admin.listSequences()).map(({ name }) => name)).toContain(sequence);
  expect((await admin.getStatus()).sequences).toMatchObject([{ ordered: { highest: 12n } }]);
  await admin.advanceSequence(sequence, 100n);
  expect(await client.next(sequence)).toBe(101n);
  await admin.updateSequence(sequence, { retired: true });
  expect(await call("next", { sequence })).toMatchObject({ reason: "SEQUENCE_RETIRED" });
  await admin.updateSequence(sequence, { retired: false });
  expect(await client.next(sequence)).toBe(102n);
});

describe.skipIf(!programs.postgres)("a dated sequence", () => {
  const SEOUL_MIDNIGHT_MS = Date.parse("2031-12-31T15:00Z");
  let db;
  beforeAll(async () => {
    db = (await Fleet.within([await Postgres.create()], { sequences: [] })).urls;
  });

  /** Moves the clocks of the node and of this process's servers to so many seconds after midnight. */
  async function setClocks(seconds) {
    vi.restoreAllMocks();
    const realNow = Date.now;
    const aheadMs = SEOUL_MIDNIGHT_MS + 1000 * seconds - realNow();
    vi.spyOn(systemRuntime, "wallMs").mockImplementation(() => realNow() + aheadMs);
    defer(() => vi.restoreAllMocks());
    await sql(
      db[0],
      `CREATE OR REPLACE FUNCTION ticketd.clock_ms() RETURNS bigint LANGUAGE sql AS
       'SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint + ${aheadMs}'`,
    );
  }

  test.each([
    ["DAY", "20311231", "20320101"],
    ["MONTH", "203112", "203201"],
    ["YEAR", "2031", "2032"],
  ])(
    "by the %s says when its digits have run out, and the next period serves",
    async (period, date, nextDate) => {
      await setClocks(-3600);
      const client = connect(await serve({ db }));
      const name = period.toLowerCase();
      const dated = {
        period: DatingPeriod[`DATING_PERIOD_${period}`],
        zone: "Asia/Seoul",
        digits: 2,
      };
      await client.admin.createSequence({ name, ordered: { dated } });
      expect(await client.next(name)).toBe(BigInt(`${date}01`));
      await expect(client.nextBatch(name, 99)).rejects.toThrow(`has 98 numbers left for ${date}`);
      expect((await client.nextBatch(name, 98)).at(-1)).toBe(BigInt(`${date}99`));
      await expect(client.next(name)).rejects.toMatchObject({
        reason: "SEQUENCE_EXHAUSTED",
        message: expect.stringContaining("next ones begin at 2031-12-31T15:00:00.000Z"),
      });
      await expect(client.admin.advanceSequence(name, BigInt(`${nextDate}05`))).rejects.toThrow(
        /later date/,
      );

      await setClocks(1);
      expect(await until(() => client.next(name))).toBe(BigInt(`${nextDate}01`));

      // A server whose clock is still before midnight does not go back to the old date.
      await setClocks(-3);
      expect(await connect(await serve({ db })).next(name)).toBe(BigInt(`${nextDate}02`));
    },
  );
});
