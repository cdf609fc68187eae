// Each takes one rule of gapless sequences out, to show that the simulation would notice its loss.
import { Quorum } from "../../server/core/quorum/quorum.js";
import { ScopeView } from "../../server/core/strategies/gapless/scope-view.js";
import { MemoryNode } from "./memory/node.js";
import { simulate } from "./world.js";

const on = (Node) => (seed, options) => simulate(seed, { ...options, Node });

/** Runs with a method of the server replaced. `replace` is given the real one. */
const patched =
  ({ prototype }, name, replace) =>
  (seed, options) => {
    const real = prototype[name];
    prototype[name] = replace(real);
    return simulate(seed, options).finally(() => (prototype[name] = real));
  };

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
  for (const method of ["promise", "accept", "readScopes", "readHeads", "readEntries"]) {
    Node.prototype[method] = function (request) {
      return vote(this, request, (changed) => Base.prototype[method].call(this, changed));
    };
  }
  return on(Node);
}

export const GAPLESS_WITHOUT = {
  promise: on(
    class extends MemoryNode {
      keepsPromise() {
        return true;
      }
    },
  ),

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
};

const focus = (faults, more) => ({
  weather: "split",
  faults: faults.split(", "),
  ordered: false,
  gapless: true,
  mishapRate: 0,
  ...more,
});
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
};
