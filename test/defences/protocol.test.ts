// With each defence taken out, the simulation finds the fault that it is there for. The runs keep to the
// faults that bear on it, as the whole mix can take thousands of seeds to come upon one.
import { expect, test } from "vitest";
import { play, WITHOUT } from "../simulation/doubles.js";
import {
  confirmedBesideProof,
  idleServerAfter,
  lateLevelling,
  lateReceipt,
  oldPrimary,
  oneWorkerNumber,
  pointedAtProduction,
  recoveredAsItself,
  sickWitness,
} from "../simulation/histories.js";

const REPEAT = /gave \d+ twice/;
const DISORDER =
  /"invoices" gave \d+ (twice|to a call that began after)|IDs of "invoices" went down/;

const focus = (weather, faults, ordered = false) => ({
  weather,
  faults: faults.split(", "),
  ordered,
});
/** A quick levelling pass would cover for the defences that hold until it is done. */
const unlevelled = (of) => ({ ...of, passDelay: 1 });
const REWINDS = unlevelled(focus("anchored", "put snapshot back, repair, heal network"));
const LOSSES = focus("stormy", "isolate and destroy, isolate and restore, crash server");
const TAINT = /from staging|on staging changed|lost nothing, and was fenced/;
const seats = (faults, mishapRate = 0) =>
  unlevelled({ ...focus("split", faults, true), mishapRate });

const EXPECTED = {
  witness: [REPEAT, REWINDS],
  "reading of a sick witness": [REPEAT, sickWitness],
  receipts: [REPEAT, focus("split", "isolate and rewind, heal network")],
  ceiling: [REPEAT, LOSSES],
  fencing: [REPEAT, LOSSES],
  "membership check": [REPEAT, { ...focus("split", "add, remove, crash server"), mishapRate: 0 }],
  "closed worker numbers": [REPEAT, oneWorkerNumber],
  "window bound": [REPEAT, focus("wild clocks", "pause server, crash server, cut links")],
  "membership check of rounds": [DISORDER, seats("replace unheard")],
  "rule that only active nodes grant": [DISORDER, seats("restore beside a laggard", 0.03)],
  "joiner's copy": [DISORDER, seats("isolate, recover")],
  "levelling before seats shrink": [DISORDER, seats("leave a node behind, remove, crash server")],
  "kept seats": [DISORDER, seats("leave a node behind, force out, crash server")],
  closing: [DISORDER, seats("leave a node behind, destroy node, repair, crash server")],
  "reading after a restart": [
    DISORDER,
    unlevelled(focus("anchored", "leave a node behind, put snapshot back, repair", true)),
  ],
  "floors that travel": [
    /after it was advanced past/,
    unlevelled(focus("anchored", "advance and put back, repair")),
  ],
  "gathering from fenced databases": [
    /there is no sequence/,
    focus("stormy", "fail over everywhere"),
  ],
  "rule that only an active node survives": [
    /taken for a survivor/,
    focus("split", "remove unheard, add, go by a former node"),
  ],
  "first node's decision between updates": [
    /update of .* was lost/,
    focus("split", "race to update"),
  ],
  "care in comparing": [/lost nothing/, focus("stormy", "watch, isolate, heal network")],
  "levelling passes": [/are not level/, focus("stormy", "isolate, crash server")],
  "pages at one membership": [REPEAT, lateLevelling],
  "wait before confirming": [REPEAT, lateReceipt],
  pulses: [REPEAT, idleServerAfter(30_000)],
  confirming: [REPEAT, focus("stormy", "rewind while peers are away")],
  "comparing before confirming": [REPEAT, confirmedBesideProof],
  "nodes' sightings": [
    TAINT,
    focus("copies", "start a staging server on production, point production at staging"),
  ],
  "server's sightings": [TAINT, pointedAtProduction],
  "naming of instances": [REPEAT, idleServerAfter(0)],
  lineages: [TAINT, recoveredAsItself],
  halves: [REPEAT, oldPrimary],
  "dropping after a stop": [/from two images/, focus("anchored", "restore a server's image")],
};

test.each(Object.keys(WITHOUT))("without the %s, it finds a fault", async (defence) => {
  const [fault, focus] = EXPECTED[defence];
  for (let seed = 0; seed < (focus.story ? 1 : 2000); seed++) {
    const error = await WITHOUT[defence](seed, { focus }).then(
      () => undefined,
      (error) => error,
    );
    if (!fault.test(error?.message)) continue;
    await expect(play(seed, { focus }).then(() => "no fault")).resolves.toBe("no fault");
    return;
  }
  expect.fail("no fault was found");
});
