import { expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";

test.skipIf(!programs.postgres)(
  "add warns first that servers need the new URL, and in that order ordered calls go on",
  async () => {
    const postgres = await Postgres.create();
    const fleet = await Fleet.within([postgres], { sequences: [{ name: "tickets", ordered: {} }] });
    const url = await postgres.createDatabase();
    const plan = await fleet.tryCommand("node", "add", url, "--dry-run");
    expect(plan.stderr).toMatch(
      /Warning: ordered.*first add the URL to every server.*Nothing was changed/s,
    );

    const { client } = await fleet.serve({ db: [...fleet.urls, url] });
    expect(await client.next("tickets")).toBe(1n);
    expect((await fleet.tryCommand("node", "add", url)).stderr).toMatch(/^Warning: .*\nDoubled/);
    expect(await client.next("tickets")).toBe(2n);
  },
);
