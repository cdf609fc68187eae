// Each takes one rule of gapless sequences out, to show that the simulation would notice its loss.
import { Quorum } from "../../server/core/quorum/quorum.js";
import { Acceptors } from "../../server/core/strategies/gapless/acceptors.js";
import { Draft } from "../../server/core/strategies/gapless/draft.js";
import { ScopeView } from "../../server/core/strategies/gapless/scope-view.js";
import { Settler } from "../../server/core/strategies/gapless/settler.js";
import { Streak } from "../../server/core/strategies/gapless/streak.js";
import { Sweeper } from "../../server/core/strategies/gapless/sweeper.js";
import { play } from "./doubles.js";
import * as histories from "./gapless-histories.js";
import { MemoryNode } from "./memory/node.js";

const on = (Node) => (seed, options) => play(seed, { ...options, Node });

/** Runs with a method of the server replaced. `replace` is given the real one. */
const patched =
  ({ prototype }, name, replace) =>
  (seed, options) => {
    const real = prototype[name];
    prototype[name] = replace(real);
    return play(seed, options).finally(() => (prototype[name] = real));
  };

/** A node on which this method always gives the same. */
const nodeWhere = (method, answer) => {
  class Node extends MemoryNode {}
  Node.prototype[method] = () => answer;
  return on(Node);
};

/** An import that is blind to what one of the draft's lookups would find. */
const importingWithout = (lookup) =>
  patched(
    Draft,
    "import",
    (real) =>
      function (...args) {
        const other = lookup === "entryOf" ? "entryAt" : "entryOf";
        const find = Draft.prototype[other].bind(this);
        const [{ entry }] = args;
        const found = find(lookup === "entryOf" ? entry : entry.key);
        this[lookup] = () =>
          found?.key === entry.key && found.number === entry.number ? found : undefined;
        const result = real.apply(this, args);
        delete this[lookup];
        return result;
      },
  );

/** A node that leaves these parts out of what a command copies to it in this phase. */
const copyingNo = (phase, parts) =>
  on(
    class extends MemoryNode {
      copyLedger(request) {
        const applies = this.row?.phase === phase && !("receipts" in request);
        return super.copyLedger(applies ? { ...request, ...parts, cursors: {} } : request);
      }
    },
  );

/** A node whose votes are all given by `vote`, which is handed the real way to give them. */
function voting(vote, Base = MemoryNode) {
  class Node extends Base {}
  for (const method of [
    "promise",
    "accept",
    "settle",
    "readScopes",
    "readPageScopes",
    "readEntries",
  ]) {
    Node.prototype[method] = function (request) {
      return vote(this, request, (changed) => Base.prototype[method].call(this, changed));
    };
  }
  return on(Node);
}

export const GAPLESS_WITHOUT = {
  promise: nodeWhere("keepsPromise", true),

  "finishing of what was begun": patched(ScopeView, "unfinished", () => () => undefined),

  "union of the ledgers": patched(
    ScopeView,
    "ledgerEntries",
    () =>
      function () {
        const [{ entries, node }] = this.reports;
        return entries.map((entry) => ({ entry, node }));
      },
  ),

  /** Its numbers still count. */
  "last batch among the known keys": patched(
    ScopeView,
    "entries",
    (real) =>
      function () {
        const last = this.last?.batch.entries ?? [];
        return real
          .call(this)
          .map((entry) => (last.includes(entry) ? { ...entry, key: "" } : entry));
      },
  ),

  "decided batch in an accept": on(
    class extends MemoryNode {
      accept(request) {
        const proposals = request.proposals.map((p) => ({ ...p, previous: undefined }));
        return super.accept({ ...request, proposals });
      }
    },
  ),

  "joiner's copy of the proposals": copyingNo("joining", { proposals: [] }),
  "joiner's copy of the ledger": copyingNo("joining", { batches: [] }),
  "copy before the seats shrink": copyingNo("active", { batches: [], proposals: [] }),

  "rule that only active nodes accept": voting(
    (node, request, vote) => {
      const { row } = node;
      node.row = { ...row, phase: "active" };
      const answer = vote(request);
      node.row = row;
      return answer;
    },
    class extends MemoryNode {
      describe(request) {
        const state = super.describe(request);
        const toServer = request && state.enrollment?.phase === "joining";
        const enrollment = { ...state.enrollment, phase: "active", confirmed: true };
        return toServer ? { ...state, enrollment } : state;
      }
    },
  ),

  "membership check of acceptors": voting((node, request, vote) =>
    vote({ ...request, membership: node.row?.membership ?? request.membership }),
  ),

  "doubt of unconfirmed acceptors": patched(
    Quorum,
    "panel",
    (real) =>
      function (use) {
        const panel = real.call(this, use);
        return panel && { ...panel, voters: panel.voters.map((v) => ({ ...v, confirmed: true })) };
      },
  ),

  "nodes' check of unpromised keys": nodeWhere("knowsKeyOf", false),
  "finisher's check of unpromised keys": patched(ScopeView, "refutes", () => () => false),
  "end of a streak at a stop": patched(
    Streak,
    "take",
    (real) =>
      function (panel) {
        return real.call(this, { ...panel, voters: [] });
      },
  ),

  "settling at a stop": patched(Settler, "finish", () => async () => {}),
  sweeper: patched(Sweeper, "afterHeartbeat", () => async () => {}),
  "ballot in a settle": nodeWhere("isNamedBy", true),
  "refusal of a settle from before a closing": nodeWhere("isBeforeClosing", false),
  "comparing of a copied batch with the proposal": nodeWhere("isSameBatch", true),

  "wait for a decision before settling": patched(
    Acceptors,
    "accept",
    (real) =>
      function (panel, ballot, proposals, onOutbid) {
        const settle = () => void this.settle(proposals).catch(() => {});
        return real.call(this, panel, ballot, proposals, onOutbid).finally(settle);
      },
  ),

  "whole batch in a promise": on(
    class extends MemoryNode {
      promise(request) {
        return super.promise({ ...request, brief: true });
      }
    },
  ),

  "loss of a voided proposal's numbers": patched(ScopeView, "lost", () => () => []),
  "check of an imported key": importingWithout("entryOf"),
  "check of an imported number": importingWithout("entryAt"),
  "refusal of a differing entry": nodeWhere("differs", false),
  "refusal of older processes": nodeWhere("isTooOld", false),
};

const focus = (faults, more) => ({
  weather: "split",
  faults: faults.split(", "),
  ordered: false,
  gapless: true,
  mishapRate: 0,
  ...more,
});
const story = (told) => ({ story: histories.withNumbers(told), nodes: 3 });
const RACES = focus("lose messages, crash server, cut links, heal network");

/** The faults that bear on each rule. The whole mix could take thousands of seeds to come upon one. */
export const FOCUSES = {
  promise: RACES,
  "finishing of what was begun": RACES,
  "union of the ledgers": focus("leave a node behind, heal network, isolate"),
  "last batch among the known keys": RACES,
  "decided batch in an accept": RACES,
  "joiner's copy of the proposals": focus("isolate, recover"),
  "joiner's copy of the ledger": focus("isolate, recover"),
  "copy before the seats shrink": focus("leave a node behind, remove, crash server"),
  "rule that only active nodes accept": focus("restore beside a laggard", { mishapRate: 0.03 }),
  "membership check of acceptors": focus("replace unheard"),
  "doubt of unconfirmed acceptors": focus("rewind beside a latecomer, heal network, repair"),
  "nodes' check of unpromised keys": RACES,
  "finisher's check of unpromised keys": story(histories.retryOnLaggard),
  "end of a streak at a stop": story(histories.imageGoesOn),
  "settling at a stop": story(histories.restoreAfterStop),
  sweeper: story(histories.restoreAfterCrash),
  "ballot in a settle": story(histories.overtakenProposal),
  "refusal of a settle from before a closing": story(histories.settleAfterClosing),
  "comparing of a copied batch with the proposal": story(histories.batchCopiedFirst),
  "wait for a decision before settling": RACES,
  "whole batch in a promise": story(histories.settledOnOne),
  "loss of a voided proposal's numbers": focus("lose a majority"),
  "check of an imported key": focus("race to import"),
  "check of an imported number": focus("race to import"),
  "refusal of a differing entry": story(histories.damagedMajority),
  "refusal of older processes": story(histories.olderLeveller),
};
