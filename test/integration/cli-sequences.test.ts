// The `sequence` commands, from their flags to the IDs.
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";

describe.skipIf(!programs.postgres)("on one node", () => {
  let fleet;
  beforeAll(async () => {
    fleet = await Fleet.start({ nodes: 1, servers: 1 });
  });

  const cli = (line) => ticketd([...line.split(" "), "--server", fleet.servers[0].address]);
  const json = async (line) => JSON.parse((await cli(`${line} --json`)).stdout);

  test("create says what the headroom buys and costs, and update changes the settings", async () => {
    const { stdout } = await cli(
      "sequence create small --strategy auto-increment --max int32 --headroom 50,000",
    );
    expect(stdout).toMatch(/headroom is 50,000\. While a node is down.*recovering a node/s);
    const updated = await cli("sequence update small --max js-safe --headroom 1000 --json");
    expect(updated.stderr).toMatch(/^Updated "small".*\nnote: .*headroom/s);
    expect(JSON.parse(updated.stdout)).toMatchObject({ max: "9007199254740991", headroom: "1000" });
    expect((await cli("sequence update small --headroom 1000")).stderr).toMatch(/already/);
    expect(await cli("sequence update small --max int32")).not.toMatchObject({ code: 0 });
  });

  test("a table cuts off no text whose characters are wide", async () => {
    const prefix = "請求書".repeat(4);
    const { stdout } = await cli(
      `sequence create wide --strategy ordered --template ${prefix}-{n}`,
    );
    expect(stdout).toContain(`${prefix}-9223372036854775807\n`);
  });

  test("a retired sequence is listed only with --all, and comes back above its IDs", async () => {
    const before = await fleet.client.next("orders");
    expect((await cli("sequence retire orders")).code).toBe(0);
    expect((await cli("sequence list")).stdout).not.toContain("orders");
    expect((await cli("sequence list --all")).stdout).toMatch(/^orders .* retired=true/m);
    expect((await cli("sequence show orders")).stdout).toContain("retire orders --undo");
    expect((await cli("sequence retire orders --undo")).code).toBe(0);
    expect(await until(() => fleet.client.next("orders"))).toBeGreaterThan(before);
  });

  test("a Sonyflake sequence gives IDs that its preset decodes", async () => {
    expect(
      await json("sequence create sony --strategy snowflake --preset sonyflake --workers 258-259"),
    ).toMatchObject({
      ...{ bits: "39/0/16/8", tick: "10ms", counterFirst: true },
      ends: expect.stringMatching(/^2188-/),
    });
    const startedMs = Date.now();
    const id = await fleet.client.next("sony");
    const decoded = await json(`decode ${id} --preset sonyflake`);
    expect([258, 259]).toContain(decoded[0].worker);
    expect(Math.abs(Date.parse(decoded[0].time) - startedMs)).toBeLessThan(60_000);
    expect(await json(`decode ${id} --sequence sony`)).toEqual(decoded);
    expect((await cli("sequence update sony --workers 7")).stderr).toMatch(/one worker number/);
  });

  test("an ordered sequence counts up, and create says what one node means", async () => {
    const { stderr } = await cli("sequence create tickets --strategy ordered --start 5");
    expect(stderr).toMatch(/^warning: .*majority.*has one.*no failover/m);
    expect((await cli("next tickets --count 3")).stdout).toBe("5\n6\n7\n");
    expect((await cli("sequence advance tickets --past 100")).stderr).toMatch(/a jump of 93\./);
    expect((await cli("next tickets")).stdout).toBe("101\n");
    expect((await cli("status")).stdout).toMatch(/^tickets .* ordered, at 101$/m);
  });

  test("a dated sequence gives the date and a counter", async () => {
    const flags = "--strategy ordered --dated Day --zone Asia/Seoul --digits 4";
    expect(await json(`sequence create invoices ${flags}`)).toMatchObject({
      ...{ strategy: "ordered", dated: "day", zone: "Asia/Seoul", digits: 4 },
    });
    const today = () =>
      new Date(Date.now() + 9 * 3_600_000).toISOString().slice(0, 10).replaceAll("-", "");
    const [before, id, after] = [today(), await fleet.client.next("invoices"), today()];
    expect([`${before}0001`, `${after}0001`]).toContain(String(id));
  });
});
