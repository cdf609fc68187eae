// Each takes one defence out, to show that the simulation would notice its loss.
import { StopDetector } from "../../client/common/stop-detector.js";
import { NodeFacts } from "../../server/core/cluster/node-facts.js";
import { Quorum } from "../../server/core/quorum/quorum.js";
import { autoIncrement } from "../../server/core/strategies/auto-increment/strategy.js";
import { Instances } from "../../server/core/standing/instances.js";
import { SightingBook } from "../../server/core/standing/copies.js";
import { CONFIRM_AFTER_MS } from "../../server/core/protocol/instance.js";
import { SnowflakeCursor } from "../../server/core/strategies/snowflake/cursor.js";
import { snowflake } from "../../server/core/strategies/snowflake/strategy.js";
import { MemoryNode } from "./memory/node.js";
import { scenario } from "./scenario.js";
import { simulate } from "./world.js";

/** Runs a seed, or the fixed history that the focus has. */
export function play(seed, options) {
  const { story, nodes } = options.focus ?? {};
  return story ? scenario(story, nodes, options.Node)() : simulate(seed, options);
}

const on = (Node) => (seed, options) => play(seed, { ...options, Node });

/** Runs with a method or a getter of the server replaced. */
const patching = (owner, name, replacement) => (seed, options) => {
  const original = Object.getOwnPropertyDescriptor(owner, name);
  Object.defineProperty(owner, name, { [original.get ? "get" : "value"]: replacement });
  return play(seed, options).finally(() => Object.defineProperty(owner, name, original));
};

/** A node that never hears of this field of the membership, and so never passes it on. */
function withoutInMembership(field) {
  const stripped = new WeakMap();
  class Node extends MemoryNode {}
  for (const method of ["adopt", "enroll", "merge", "setPhase", "resume", "changeLineage"]) {
    Node.prototype[method] = function (request) {
      const { membership } = request;
      if (!stripped.has(membership))
        stripped.set(
          membership,
          field in membership ? { ...membership, [field]: undefined } : membership,
        );
      return MemoryNode.prototype[method].call(this, {
        ...request,
        membership: stripped.get(membership),
      });
    };
  }
  return Node;
}

const unmarked = (record) =>
  record.definition.strategy === "ordered" ? { ...record, marks: [] } : record;
const withoutOrderedMarks = (request) => ({
  ...request,
  sequences: request.sequences.map(unmarked),
});

/** A node that, in this phase, takes no marks of ordered sequences from its peers. */
const copyingNoOrderedMarks = (phase) =>
  class extends MemoryNode {
    merge(request) {
      return super.merge(this.row.phase === phase ? withoutOrderedMarks(request) : request);
    }
  };

const { follow } = Instances.prototype;
const { panel } = Quorum.prototype;
const { take } = SnowflakeCursor.prototype;

export const WITHOUT = {
  witness: on(
    class extends MemoryNode {
      witness(request) {
        const answer = super.witness(request);
        return answer.refused ? answer : { ...answer, previous: 0n };
      }

      readWitness() {
        return { refused: "unfit" };
      }
    },
  ),

  "reading of a sick witness": on(
    class extends MemoryNode {
      readWitness(request) {
        return request.reserverId ? { refused: "unfit" } : super.readWitness(request);
      }
    },
  ),

  receipts: on(
    class extends MemoryNode {
      failsReceipt() {
        return false;
      }
    },
  ),

  ceiling: on(
    class extends MemoryNode {
      ceilingOf({ definition }) {
        return definition.max;
      }
    },
  ),

  fencing: on(
    class extends MemoryNode {
      isFenced() {
        return false;
      }
    },
  ),

  "membership check": on(
    class extends MemoryNode {
      isInStep() {
        return true;
      }
    },
  ),

  "closed worker numbers": on(
    class extends MemoryNode {
      closedUntilMs() {
        return 0;
      }
    },
  ),

  /** The server goes on using its worker number past the end of its window. */
  "window bound": patching(SnowflakeCursor.prototype, "take", function (count, nowMs) {
    const { window } = this;
    if (!window) return take.call(this, count, nowMs);
    const { endMs } = window;
    window.endMs = Infinity;
    try {
      return take.call(this, count, nowMs);
    } finally {
      window.endMs = endMs;
    }
  }),

  "membership check of rounds": on(
    class extends MemoryNode {
      grantRound(request) {
        return super.grantRound({ ...request, membership: this.row.membership });
      }
    },
  ),

  "rule that only active nodes grant": on(
    class extends MemoryNode {
      describe(request) {
        const state = super.describe(request);
        const toServer = request && state.enrollment?.phase === "joining";
        return toServer
          ? { ...state, enrollment: { ...state.enrollment, phase: "active" } }
          : state;
      }

      grantRound(request) {
        const { row } = this;
        this.row = { ...row, phase: "active" };
        const answer = super.grantRound(request);
        this.row = row;
        return answer;
      }
    },
  ),

  "joiner's copy": on(copyingNoOrderedMarks("joining")),
  "levelling before seats shrink": on(copyingNoOrderedMarks("active")),
  /** The seats go with the forced change, so the step that levels the survivors never comes. */
  "kept seats": on(
    class extends withoutInMembership("seats") {
      merge(request) {
        const { seats, members } = request.membership;
        return super.merge(seats > members.length ? withoutOrderedMarks(request) : request);
      }
    },
  ),
  closing: on(withoutInMembership("orderedClosedVersion")),

  "reading after a restart": patching(Quorum.prototype, "panel", function (options) {
    const found = panel.call(this, options);
    return found && { ...found, voters: found.voters.map((one) => ({ ...one, confirmed: true })) };
  }),

  "floors that travel": on(
    class extends MemoryNode {
      readSequences(query) {
        return super
          .readSequences(query)
          .map((record) => (query.receipts ? { ...record, floor: 0n } : record));
      }

      witness(request) {
        return { ...super.witness(request), floor: 0n };
      }
    },
  ),

  "gathering from fenced databases": on(
    class extends MemoryNode {
      readSequences(query) {
        return this.row && this.isFenced() ? [] : super.readSequences(query);
      }
    },
  ),

  "rule that only an active node survives": on(
    class extends MemoryNode {
      describe(request) {
        const state = super.describe(request);
        const toCommand = !request && state.enrollment?.phase === "leaving";
        return toCommand
          ? { ...state, enrollment: { ...state.enrollment, phase: "active" } }
          : state;
      }
    },
  ),

  "first node's decision between updates": on(
    class extends MemoryNode {
      merge(request) {
        // The later of two updates to one revision overwrites the earlier.
        for (const { definition, settings } of request.sequences) {
          const held = this.sequences.get(definition.name);
          if (settings && held?.settings?.revision === settings.revision)
            this.sequences.set(definition.name, { ...held, settings });
        }
        return super.merge(request);
      }
    },
  ),

  "care in comparing": patching(snowflake, "isOwnMark", () => true),

  "levelling passes": on(
    class extends MemoryNode {
      readForLevelling(request) {
        const answer = super.readForLevelling(request);
        return answer.refused ? answer : { records: [] };
      }
    },
  ),

  "pages at one membership": on(
    class extends MemoryNode {
      readForLevelling(request) {
        return super.readForLevelling({ ...request, membership: this.row.membership });
      }
    },
  ),

  "wait before confirming": patching(
    Instances.prototype,
    "follow",
    function (state, before, nowMs) {
      follow.call(this, state, before, nowMs - CONFIRM_AFTER_MS);
    },
  ),

  /** A server vouches for any node that it had seen confirmed. */
  pulses: patching(Instances.prototype, "follow", function (...heartbeat) {
    const { vouched } = this;
    follow.apply(this, heartbeat);
    this.vouched ||= vouched;
  }),

  confirming: on(
    class extends MemoryNode {
      describe(request) {
        const state = super.describe(request);
        return {
          ...state,
          enrollment: state.enrollment && { ...state.enrollment, confirmed: true },
        };
      }
    },
  ),

  "rule that a witness takes writes": patching(NodeFacts.prototype, "hasWritten", () => true),
  "skip of a survivor in doubt": patching(autoIncrement, "marksAfterLoss", () => undefined),

  "comparing before confirming": on(
    class extends MemoryNode {
      failsReceipt(request) {
        return (
          request?.receipts?.[this.row?.nodeId]?.instance !== undefined &&
          super.failsReceipt(request)
        );
      }
    },
  ),

  "nodes' sightings": on(
    class extends MemoryNode {
      describe(request) {
        const state = super.describe(request);
        return { ...state, life: { ...state.life, sightings: [] } };
      }
    },
  ),

  "server's sightings": patching(SightingBook.prototype, "disowns", () => false),
  "naming of instances": on(
    class extends MemoryNode {
      runsStatementFor(instance) {
        return instance !== "";
      }
    },
  ),

  lineages: on(withoutInMembership("lineage")),

  halves: on(
    class extends MemoryNode {
      isOfHalf() {
        return true;
      }
    },
  ),

  "dropping after a stop": patching(StopDetector.prototype, "wasStopped", () => false),
};
