import { beforeAll, describe, expect, test } from "vitest";
import { decodeSnowflake } from "../../client/codec/index.js";
import { connect, Fleet } from "../support/fleet.js";
import { isIncreasing } from "../support/ledger.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

describe.skipIf(!programs.postgres || !programs.faketime)("a server's wall clock", () => {
  let fleet;
  beforeAll(
    async () => void (fleet = await Fleet.start({ servers: 1, args: ["--reserve-ahead", "2s"] })),
  );

  test("may step either way with no error and no repeat, and a wrong one gets into no ID", async () => {
    const server = await fleet.addServer([], { clock: 0 });
    const client = connect(server);
    const ids = [];
    for (const offset of [-2, 3600, 0, -3600, 0]) {
      server.setClock(offset);
      await until(async () => {
        ids.push(...(await client.nextBatch("default", 50).catch(() => [0n])));
        expect.soft(Math.abs(decodeSnowflake(ids.at(-1)).time - Date.now())).toBeLessThan(5000);
        return Math.abs((await server.metric("ticketd_clock_skew_seconds")) / 2 - offset) < 0.5;
      });
    }
    expect(isIncreasing(ids)).toBe(true);
    expect(server.log).toMatch(
      /out of line, 3\d{3}\.\d s ahead of.*out of line, 3\d{3}\.\d s behind/s,
    );
  });

  test("may be a second behind after kill -9, even with one worker number to come back to", async () => {
    await fleet.client.admin.createSequence({ name: "one", snowflake: { workers: "1" } });
    const server = await fleet.addServer([], { clock: 0 });
    const client = connect(server);
    const before = await client.nextBatch("one", 1_000_000);
    server.setClock(-1);
    await server.restart();
    expect(await until(() => client.next("one"))).toBeGreaterThan(before.at(-1));
  });

  test("that starts out of line serves auto-increment only, until it is put right", async () => {
    const server = await fleet.addServer([], { clock: 3600 });
    const client = connect(server);
    expect(await client.next("orders")).toBeTypeOf("bigint");
    await expect(client.next()).rejects.toMatchObject({ code: 14, reason: "CLOCK_OUT_OF_LINE" });
    expect(server.log).toContain("no Snowflake IDs are served");
    server.setClock(0);
    const { time } = decodeSnowflake(await until(() => client.next()));
    expect(Math.abs(time - Date.now())).toBeLessThan(5000);
  });
});
