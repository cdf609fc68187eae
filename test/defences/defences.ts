// Each defence, with the fault that it is there for. The runs keep to the faults that bear on it, as the
// whole mix can take thousands of seeds to come upon one.
import { play, WITHOUT } from "../simulation/doubles.js";
import { FOCUSES, GAPLESS_WITHOUT } from "../simulation/gapless-doubles.js";
import {
  confirmedBesideProof,
  forgetfulMajority,
  idleServerAfter,
  lateLevelling,
  lateReceipt,
  oldPrimary,
  oneWorkerNumber,
  pointedAtProduction,
  recoveredAsItself,
  rewoundSurvivor,
  sickWitness,
} from "../simulation/histories.js";

const LEDGER = /^"numbers" at \d+ ms/;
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
  "reading after a restart": [DISORDER, forgetfulMajority],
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
  "rule that a witness takes writes": [
    REPEAT,
    focus("stormy", "rewind beside peers that record nothing"),
  ],
  "skip of a survivor in doubt": [REPEAT, rewoundSurvivor((commands) => commands.forceOut(1))],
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

export const DEFENCES = Object.fromEntries([
  ...Object.entries(WITHOUT).map(([name, without]) => {
    const [fault, focus] = EXPECTED[name];
    return [name, { without, fault, focus }];
  }),
  ...Object.entries(GAPLESS_WITHOUT).map(([name, without]) => {
    const focus = FOCUSES[name];
    return [name, { without, fault: focus.fault ?? LEDGER, focus }];
  }),
]);

/** Whether this seed shows the fault without the defence. Rejects if it fails with the defence too. */
export async function exposes(name, seed) {
  const { without, fault, focus } = DEFENCES[name];
  const message = await without(seed, { focus }).then(
    () => "",
    (error) => error.message,
  );
  if (!fault.test(message)) return false;
  await play(seed, { focus }).catch((cause) => {
    throw new Error(`seed ${seed} fails with the ${name} in place: ${cause.message}`, { cause });
  });
  return true;
}

/** The first seed that exposes it. A fixed history has only one. */
export async function findSeed(name, most = 2000) {
  const count = DEFENCES[name].focus.story ? 1 : most;
  for (let seed = 0; seed < count; seed++) if (await exposes(name, seed)) return seed;
  throw new Error(`without the ${name}, no fault was found in ${count} runs`);
}
