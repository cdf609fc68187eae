// Each command that the page or `check` prints is run in the state that printed it, made anew.
import { beforeAll, describe, expect, test } from "vitest";
import { SEQUENCES, STATES } from "../support/cure-states.js";
import { curesOf, gistOf, runCure } from "../support/cures.js";
import { Fleet, times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";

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
});
