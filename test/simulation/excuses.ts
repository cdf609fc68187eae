// The rows of "Not covered" in docs/guarantees.md, as conditions on what the faults did. They go by
// the network and the nodes' contents, and never by what a server concluded.
import { CLOCK_TOLERANCE_MS } from "../../server/core/protocol/clock.js";
import { halfAt, majorityOf, memberWithId } from "../../server/core/protocol/membership.js";
import { highestOf, larger } from "../../server/core/protocol/records.js";
import { markIn } from "./memory/base.js";
import { halfOf } from "../../server/core/strategies/snowflake/workers.js";
import { strategyOf } from "../../server/core/strategies/table.js";
import { lacksLedger } from "./number-callers.js";

const EVERYTHING = 2n ** 64n;
const LOOK_EVERY_MS = 100;
/** A server that last heard a node this close to a backup cannot tell it from the node's end. */
const PULSE_SLACK_MS = 6000;

/** Whether a node holds less of a sequence than this record. */
function lacks(node, lost) {
  const held = node.sequences.get(lost.definition.name);
  if (!held?.serving) return true;
  const fields = ["floor", "proposed", "openedVersion"];
  return (
    fields.some((field) => (held[field] ?? 0) < lost[field]) ||
    (held.settings?.revision ?? 0) < lost.settings?.revision ||
    (lost.ledger
      ? lacksLedger(node, lost.definition.name, lost.ledger)
      : lost.marks.some(({ slot, mark }) => markIn(held, slot) < mark))
  );
}

/** A gapless sequence is lost scope by scope. The part with no scope stands for its record. */
function partsOf(record, ledger) {
  if (!ledger) return [record];
  const part = (scopes) => ({ ...record, ledger: { ...ledger, scopes: new Map(scopes) } });
  return [part([]), ...[...ledger.scopes].map((one) => ({ ...part([one]), scope: one[0] }))];
}

export class Excuses {
  #world;
  /** By sequence: the highest value, or time, that was lost for good. */
  #lostUpTo = new Map();
  /** By gapless sequence: the scopes that lost something for good. */
  #lostScopes = new Map();
  /** What each quiet rewind took from a node, for as long as that node lacks it. */
  #debts = [];
  #windows = [];

  constructor(world) {
    this.#world = world;
  }

  /** Whether anything of this sequence was lost for good, or of this scope if one is given. */
  isExcused(name, scope) {
    this.#look();
    const scopes = this.#lostScopes.get(name);
    return this.#lostUpTo.has(name) || (scopes?.has(scope ?? [...scopes][0]) ?? false);
  }

  /** Whether this ID may be given twice, or out of order. */
  covers(definition, id) {
    this.#look();
    const upTo = this.#lostUpTo.get(definition.name) ?? -1n;
    if (definition.strategy !== "snowflake") return id <= upTo;
    const { bits, epochMs, tickMs = 1, counterFirst } = definition;
    const timeMs = epochMs + tickMs * Number(id >> BigInt(bits.worker + bits.counter));
    const worker = Number(
      (counterFirst ? id : id >> BigInt(bits.counter)) % 2n ** BigInt(bits.worker),
    );
    const held = this.#windows.filter(
      (w) => w.worker === worker && w.startMs <= timeMs && timeMs <= w.endMs,
    );
    return timeMs <= upTo || held.some((a) => held.some((b) => mayCollide(a, b)));
  }

  /** Called before a backup is put back on a node that keeps its identity. */
  rewinding(host, backedUpMs) {
    const { row, sequences, ledgers } = host.node;
    const { servers, network, scheduler } = this.#world;
    const vouching = servers
      .map(({ process }) => process)
      .filter((by) => Math.abs(network.linkOf(by, host).answeredMs - backedUpMs) < PULSE_SLACK_MS);
    const records = [...sequences.values()]
      .filter(({ serving }) => serving)
      .flatMap((record) => partsOf(record, structuredClone(ledgers.get(record.definition.name))));
    if (this.#debts.length === 0) scheduler.after(LOOK_EVERY_MS, this.#keepLooking);
    this.#debts.push({ host, row, records, vouching });
  }

  /** An operator has taken these nodes at their word, with `resume` or as survivors. */
  believed(hosts) {
    for (const debt of this.#debts) if (hosts.includes(debt.host)) debt.isBelieved = true;
    this.#look();
  }

  /** A rewound node that grants all that it lost a second time no longer seems to lack it. */
  granting(host) {
    if (this.#debts.some((debt) => debt.host === host)) this.#look();
  }

  /** Hears of every window that a node grants. */
  granted(host, request, { worker }) {
    const { nodeId, membership } = host.node.row;
    const half = halfAt(membership, memberWithId(membership, nodeId)?.offset);
    const extended = request.heldEndMs !== undefined;
    this.#windows.push({
      ...{ host, nodeId, worker, half, step: membership.step },
      ...{ startMs: request.startMs ?? request.heldEndMs + 1, endMs: request.endMs },
      overflows: extended ? halfOf(worker, membership.step) !== half : request.half === undefined,
      skewMs: host.process.skewMs,
      wasReplaced: !memberWithId(this.#world.operator.membership, nodeId),
    });
  }

  #keepLooking = () => {
    this.#look();
    if (this.#debts.length > 0) this.#world.scheduler.after(LOOK_EVERY_MS, this.#keepLooking);
  };

  #look() {
    this.#debts = this.#debts.filter((debt) => {
      const { host, row } = debt;
      if (host.destroyed || host.node.row?.nodeId !== row.nodeId) return false;
      const isBehind = (node) => node.row.membership.version < row.membership.version;
      debt.records = debt.records.filter((record) => lacks(host.node, record));
      if (isBehind(host.node) && this.#isExposed(debt, isBehind)) this.#loseMembership(debt);
      for (const record of debt.records) {
        if (!this.#isExposed(debt, (node) => lacks(node, record))) continue;
        const { name, strategy } = record.definition;
        if (record.scope !== undefined) {
          this.#lostScopes.set(name, new Set(this.#lostScopes.get(name)).add(record.scope));
          continue;
        }
        const marks = [highestOf(record), ...record.marks.map(({ mark }) => mark)];
        if (debt.isBelieved && strategy === "auto-increment") marks.push(record.proposed);
        this.#lostUpTo.set(name, marks.reduce(larger, this.#lostUpTo.get(name) ?? 0n));
      }
      return debt.records.length > 0 || isBehind(host.node);
    });
  }

  /** An old membership is in force again. A sequence that needs a majority is safe unless one holds it. */
  #loseMembership({ host, isBelieved }) {
    const { membership } = host.node.row;
    const holders = this.#world
      .living()
      .filter(({ node: { row } }) => memberWithId(membership, row?.nodeId))
      .filter(({ node }) => node.row.membership.version <= membership.version);
    const hasMajority = isBelieved || holders.length >= majorityOf(membership);
    for (const { node } of this.#world.hosts) {
      for (const [name, { definition }] of node.sequences)
        if (hasMajority || !strategyOf(definition).needsMajority)
          this.#lostUpTo.set(name, EVERYTHING);
    }
  }

  /** Whether some server may believe the node while it reaches no member that knows better. */
  #isExposed({ host, vouching, isBelieved }, isIgnorant) {
    const { servers, network } = this.#world;
    const { membership } = host.node.row;
    if (isBelieved) return true;
    if (host.node.isFenced()) return false;
    const peers = this.#world.hosts.filter(
      (other) => other !== host && memberWithId(membership, other.node.row?.nodeId),
    );
    return servers.some(({ process }) => {
      if (!network.hasHeard(process, host)) return false;
      if (peers.some((peer) => !isIgnorant(peer.node) && network.reaches(process, peer)))
        return false;
      // A peer that is fenced or cannot write counts as one that is down.
      const hasWitness = peers.some(
        (peer) => network.hasHeard(process, peer) && network.records(peer) && isIgnorant(peer.node),
      );
      return hasWitness || vouching.includes(process) || membership.members.length === 1;
    });
  }
}

/** Two windows on one worker number, of a node that was forced out and of one that came after it. */
function mayCollide(old, heir) {
  if (old.nodeId === heir.nodeId) return false;
  const wasAhead = old.skewMs + heir.host.process.mostBehindMs > CLOCK_TOLERANCE_MS;
  const sharesHalf =
    old.overflows || heir.overflows || old.half === heir.half || old.step !== heir.step;
  return wasAhead || (old.wasReplaced && sharesHalf);
}
