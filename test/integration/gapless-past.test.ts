import { expect, test } from "vitest";
import { Fleet, times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";

test.skipIf(!programs.postgres)(
  "a gapless sequence created with --past 0 on a new cluster is closed until it is reopened",
  async () => {
    const host = await Postgres.create();
    const fleet = await Fleet.within([host, host, host], { sequences: [] });
    const [one, two] = await times(2, async () => (await fleet.serve()).client);
    const invoices = { name: "invoices", gapless: {} };
    const create = async (options) => (await one.admin.createSequence(invoices, options)).sequence;
    const assign = (client) => client.assign("invoices", { scope: "acme", key: "k" });
    expect((await create({ past: 0n })).closed).toBe(true);

    await create();
    await one.admin.updateSequence("invoices", { template: "INV-{n:4}" });
    await one.admin.advanceNumbers("invoices", [{ scope: "acme", past: 41n }]);
    for (const client of [one, two])
      await expect(assign(client)).rejects.toMatchObject({ reason: "SEQUENCE_CLOSED" });
    const { stdout, stderr } = await fleet.tryCommand("check");
    expect(stdout + stderr).toContain("ticketd number import invoices --file CSV --reopen");

    await one.admin.advanceNumbers("invoices", [], { reopen: true, confirmJump: true });
    expect((await assign(two)).number).toBe(42n);
    expect((await create({ past: 0n })).closed).toBeFalsy();
    expect((await fleet.tryCommand("check")).code).toBe(0);
  },
);
