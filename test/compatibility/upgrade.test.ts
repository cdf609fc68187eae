// Both promises at once: a fleet that is upgraded while it serves.
import { describe, expect, test } from "vitest";
import { times } from "../support/fleet.js";
import { Ledger } from "../support/ledger.js";
import { FLAWLESS, Load } from "../support/load.js";
import { Postgres } from "../support/postgres.js";
import { until } from "../support/resources.js";
import { dbFlags } from "../support/ticketd.js";
import { Build, current } from "./build.js";
import { RELEASES } from "./releases.js";

describe.each(RELEASES)("a fleet of release $version", (release) => {
  const released = Build.of(release);

  test("serves through migrate and beside new servers, with no failed call and no repeat", async () => {
    const urls = (await times(3, () => Postgres.create())).map(({ url }) => url);
    const db = dbFlags(urls.slice(0, 2));
    // With so short a reserve, servers keep going back to the nodes.
    const serve = ["serve", ...dbFlags(urls), "--reserve-ahead", "1s"];
    await released.mustRun("init", ...db);
    const old = await released.startServer(...serve);
    const { admin } = released.connect(old);
    await admin.createSequence({ name: "orders", autoIncrement: {} });
    await admin.createSequence({
      name: "events",
      snowflake: { maxWindow: { seconds: 2n, nanos: 0 } },
    });
    const sequences = ["default", "orders", "events"];

    // Each client has one server, so that no failover hides a server that has stopped serving.
    const loads = [];
    const addLoad = (build, server) => loads.push(new Load(build.connect(server), { sequences }));
    const reservesAgain = async (server) => {
      const before = await server.metric("ticketd_reservations_total");
      await until(async () => (await server.metric("ticketd_reservations_total")) > before + 4);
      await Promise.all(loads.map((load) => load.runsOn()));
    };
    addLoad(released, old);
    addLoad(current, old);
    await reservesAgain(old);

    await current.mustRun("migrate", ...db);
    await reservesAgain(old);

    // A released server may also be started after the migration, as in a rollback.
    const [fresh, rolledBack] = await Promise.all(
      [current, released].map((build) => build.startServer(...serve)),
    );
    addLoad(released, fresh);
    addLoad(current, fresh);
    addLoad(released, rolledBack);
    await Promise.all([old, fresh, rolledBack].map(reservesAgain));

    // New commands write memberships with fields that a released server does not know.
    await current.mustRun("node", "add", urls[2], ...db);
    await current.mustRun("node", "remove", "1", ...dbFlags(urls));
    await Promise.all([old, fresh, rolledBack].map(reservesAgain));

    expect(await Promise.all(loads.map((load) => load.stop()))).toEqual(loads.map(() => FLAWLESS));
    for (const sequence of sequences) {
      const ledger = new Ledger();
      for (const load of loads) ledger.add(load.ids(sequence));
      expect(ledger.repeats(), sequence).toBe(0);
    }
    expect(await current.json("check", ...dbFlags(urls.slice(1)))).toMatchObject({ ok: true });
  });
});
