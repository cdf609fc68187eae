// Each command that the page or `check` prints is run in the state that printed it, made anew.
import { beforeAll, describe, expect, test } from "vitest";
import { SEQUENCES, STATES } from "../support/cure-states.js";
import { curesOf, curesOnPage, gistOf, runCure } from "../support/cures.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

describe.skipIf(!programs.postgres)("every cure runs as printed", () => {
  let [host, apart] = [];
  beforeAll(async () => void ([host, apart] = await times(2, () => Postgres.create())));

  test.each(Object.keys(STATES))("when %s", { timeout: 240_000 }, async (name) => {
    const [cause, problem, expected] = STATES[name];
    for (let at = 0, count = 1; at < count; at++) {
      const fleet = await Fleet.within([host, host, apart], { sequences: SEQUENCES });
      const firstStep = await cause(fleet.urls, fleet);
      const cures = await curesOf(fleet, problem);
      expect(new Set(cures.map(gistOf))).toEqual(new Set(expected));
      count = cures.length;
      const cure = cures.toSorted((a, b) => gistOf(a).localeCompare(gistOf(b)))[at];
      if (typeof firstStep === "function") await firstStep(cure);
      if (cure) await runCure(cure, host);
      await fleet.stopServers();
    }
  });

  test("when a node lacks what it acknowledged before its restart (disputed)", async () => {
    const own = await Postgres.create();
    const fleet = await Fleet.within([host, host, own]);
    const server = await fleet.addServer();
    await connect(server).next("orders");
    server.signal("SIGSTOP");
    await own.stop();
    await own.start();
    const other = await fleet.addServer();
    const compared =
      "SELECT FROM ticketd.life WHERE compared AND confirmed_instance = ticketd.instance()";
    await until(async () => (await sql(fleet.urls[2], compared)).length);
    await other.kill();
    await sql(fleet.urls[2], "DELETE FROM ticketd.marks");
    server.signal("SIGCONT");
    const commands = await curesOnPage(server, /lacks commits that it had acknowledged/);
    expect(commands.map((command) => gistOf({ command }))).toEqual(["node recover 3"]);
    await runCure({ command: commands[0] }, host);
  });
});
