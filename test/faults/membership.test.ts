// The nodes change under load, and no call fails.
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { FLAWLESS, Load } from "../support/load.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

describe.skipIf(!programs.postgres)("under load", () => {
  let fleet, load;
  beforeEach(async () => {
    fleet = await Fleet.start({ servers: 2, args: ["--reserve-ahead", "1s"] });
    load = new Load(fleet.client);
    await load.runsOn(1000);
  });
  afterEach(async () => {
    await load.runsOn(1500);
    expect(await load.stop()).toEqual(FLAWLESS);
    expect(await fleet.command("check")).toMatch(/^ok/);
  });

  const markOn = async (url, offset) => {
    const [row] = await sql(
      url,
      "SELECT mark FROM ticketd.marks WHERE sequence = 'orders' AND slot = $1",
      [offset],
    );
    return row?.mark;
  };
  const comesIntoUse = async (url, offset) => {
    const before = await markOn(url, offset);
    await until(async () => (await markOn(url, offset)) !== before, 60_000);
  };

  test("the cluster grows from two nodes to three to five, and one is removed", async () => {
    for (const offset of [3, 4, 5]) {
      const url = await fleet.nodes[offset % 2].createDatabase();
      await fleet.command("node", "add", url);
      await fleet.setUrls([...fleet.urls, url]);
      await comesIntoUse(url, offset);
    }
    await fleet.command("node", "remove", "2");
    await load.runsOn(1000);
    await fleet.setUrls(fleet.urls.toSpliced(1, 1));
    const { step, nodes } = JSON.parse(await fleet.command("node", "list", "--json"));
    expect([step, nodes.map(({ offset }) => offset)]).toEqual([8, [1, 3, 4, 5]]);
  });

  test("a node is destroyed, and recovered onto an empty database", async () => {
    await fleet.nodes[1].stop("immediate");
    const { url } = await Postgres.create();
    await fleet.command("node", "recover", `2=${url}`);
    await fleet.setUrls([fleet.urls[0], url]);
    await comesIntoUse(url, 2);
  });

  test("a lagging replica is promoted, fenced and recovered", async () => {
    const [survivor, primary] = fleet.nodes;
    const replica = await primary.replicate();
    await sql(replica.adminUrl, "ALTER SYSTEM SET primary_conninfo = ''");
    await sql(replica.adminUrl, "SELECT pg_reload_conf()");
    await until(async () => (await markOn(primary.url, 2)) !== (await markOn(replica.url, 2)));
    await comesIntoUse(primary.url, 2);
    await primary.stop("immediate");
    await sql(replica.adminUrl, "SELECT pg_promote()");
    expect(BigInt((await markOn(replica.url, 2)) ?? 0)).toBeLessThan(
      BigInt(await markOn(survivor.url, 2)),
    );

    await fleet.setUrls([survivor.url, replica.url]);
    await until(async () => (await fleet.servers[0].metric("ticketd_node_fenced")) === 1);
    await expect(fleet.command("node", "add", await survivor.createDatabase())).rejects.toThrow(
      /fenced/,
    );
    await fleet.command("node", "recover", `2=${replica.url}`);
    await comesIntoUse(replica.url, 2);
  });
});
