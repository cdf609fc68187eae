import { CLOCK_TOLERANCE_MS } from "../../server/core/protocol/clock.js";
import { isSameDefinition } from "../../server/core/protocol/definition.js";
import { isSameMembership, memberWithId } from "../../server/core/protocol/membership.js";
import { SCHEMA_VERSION } from "../../server/core/protocol/node.js";
import {
  blankRecord,
  combine,
  highestOf,
  larger,
  smaller,
} from "../../server/core/protocol/records.js";

const refuse = (refused) => ({ refused });
const mod = (value, by) => ((value % by) + by) % by;

/**
 * The functions of migrations/, in memory. `node-contract.test.ts` holds the two to the same
 * answers. Each defence is a method, so that a double can take it out.
 */
export class MemoryNode {
  schemaVersion = 0;
  row = undefined;
  /** Records are replaced, never changed, so a copy of the map is a backup. */
  sequences = new Map();

  /** `identity` stands for Postgres's own, and `clockMs` reads the node's clock. */
  constructor(identity, clockMs) {
    this.identity = identity;
    this.clockMs = clockMs;
  }

  backup() {
    return { schemaVersion: this.schemaVersion, row: this.row, sequences: new Map(this.sequences) };
  }

  restore(backup) {
    Object.assign(this, backup, { sequences: new Map(backup.sequences) });
  }

  isFenced() {
    return this.row.identity !== this.identity;
  }

  isInStep(membership) {
    return isSameMembership(this.row.membership, membership);
  }

  ceilingOf(record) {
    return record.granted;
  }

  closedUntilMs(definition) {
    return this.#member().closedAtMs + definition.maxWindowMs + 2 * CLOCK_TOLERANCE_MS;
  }

  migrate() {
    this.schemaVersion = SCHEMA_VERSION;
  }

  describe() {
    const { row, schemaVersion } = this;
    let floorSum = 0n;
    for (const { floor } of this.sequences.values()) floorSum += floor;
    return {
      instance: this.identity,
      clockMs: this.clockMs(),
      standby: false,
      fsync: true,
      fullPageWrites: true,
      schemaVersion,
      lastBreakingVersion: schemaVersion,
      floorSum: String(floorSum),
      enrollment: row
        ? {
            nodeId: row.nodeId,
            phase: row.phase,
            membership: row.membership,
            fenced: this.isFenced(),
          }
        : null,
    };
  }

  readSequences({ names, after, limit, advancedOnly }) {
    this.#requireSchema();
    const wanted = ([name, { floor }]) =>
      names ? names.includes(name) : name > after && (floor > 0n || !advancedOnly);
    const found = [...this.sequences].filter(wanted).sort(([a], [b]) => (a < b ? -1 : 1));
    return found.slice(0, limit).map(([, record]) => record);
  }

  reserveBlock(request) {
    const { refused, record } = this.#enterReservation(request);
    if (refused) return refuse(refused);
    const { name, max } = request.definition;
    const { offset } = this.#member();
    const step = BigInt(this.row.membership.step);
    const highest = larger(highestOf(record), request.above);
    const first = highest + step - ((highest + step - BigInt(offset)) % step);
    const ceiling = this.ceilingOf(record);
    if (first > max) return refuse("exhausted");
    if (first > ceiling) return refuse("ceiling");
    const headroom = larger(8n * step, smaller(2n ** 40n, (max - highest) / 64n));
    const limits = [BigInt(request.count), headroom / (8n * step), (ceiling - first) / step + 1n];
    const count = limits.reduce(smaller);
    this.#raiseMark(name, offset, first + (count - 1n) * step);
    return { first, count: Number(count), ceiling: record.granted };
  }

  takeWindow(request) {
    const { refused } = this.#enterReservation(request);
    if (refused) return refuse(refused);
    const { definition, startMs, endMs } = request;
    if (Math.abs(startMs - this.clockMs()) > CLOCK_TOLERANCE_MS || this.#endsTooLate(request)) {
      return refuse("clock");
    }
    if (startMs <= this.closedUntilMs(definition)) return refuse("closed");
    const { step } = this.row.membership;
    for (const [low, high] of request.workers) {
      for (let n = low + mod(this.#member().offset - low, step); n <= high; n += step) {
        if (this.#markOf(definition.name, n) < startMs)
          return this.#grant(definition.name, n, endMs);
      }
    }
    return refuse("no-free-worker");
  }

  extendWindow(request) {
    const { refused } = this.#enterReservation(request);
    if (refused) return refuse(refused);
    if (this.#endsTooLate(request)) return refuse("clock");
    const { definition, worker, heldEndMs, endMs } = request;
    const { offset, closedAtMs } = this.#member();
    const surelyHeldAfterMs = Math.max(this.clockMs(), closedAtMs) + 2 * CLOCK_TOLERANCE_MS;
    const held =
      mod(worker - offset, this.row.membership.step) === 0 &&
      this.#markOf(definition.name, worker) === BigInt(heldEndMs) &&
      heldEndMs > Math.min(this.closedUntilMs(definition), surelyHeldAfterMs);
    return held ? this.#grant(definition.name, worker, endMs) : refuse("not-held");
  }

  witness({ membership, definition, reserverId, slot, mark, ceiling }) {
    if (!this.#enter(membership)) return refuse("unfit");
    const inStep = this.isInStep(membership);
    if (!inStep && this.row.membership.version >= membership.version) return refuse("membership");
    if (!this.#member() || this.row.phase === "joining" || this.row.nodeId === reserverId) {
      return refuse("unfit");
    }
    const granted = inStep ? ceiling : 0n;
    if (!this.#store({ ...blankRecord(definition), serving: true, proposed: granted, granted })) {
      return refuse("definition");
    }
    const previous = this.#markOf(definition.name, slot);
    this.#raiseMark(definition.name, slot, mark);
    return { previous };
  }

  merge({ membership, sequences, maxSequences = Infinity }) {
    if (!this.#enter(membership)) return refuse("unfit");
    if (!this.isInStep(membership)) return refuse("membership");
    if (!this.#member()) return refuse("unfit");
    if (this.sequences.size >= maxSequences) return refuse("full");
    const conflicts = sequences.filter((record) => !this.#store(record));
    return { conflicts: conflicts.map(({ definition }) => definition.name).sort() };
  }

  adopt({ membership }) {
    if (!this.#enter(membership)) return refuse("unfit");
    if (this.row.membership.version < membership.version) this.row = { ...this.row, membership };
    return this.isInStep(membership) ? {} : refuse("membership");
  }

  setPhase({ membership, phase }) {
    if (!this.#enter(membership)) return refuse("unfit");
    if (!this.isInStep(membership)) return refuse("membership");
    this.row = { ...this.row, phase };
    return {};
  }

  enroll({ nodeId, membership }) {
    this.#requireSchema();
    this.row = { nodeId, phase: "joining", identity: this.identity, membership };
    return {};
  }

  #requireSchema() {
    if (this.schemaVersion === 0) throw new Error('schema "ticketd" does not exist');
  }

  #enter({ clusterId }) {
    this.#requireSchema();
    return this.row?.membership.clusterId === clusterId && !this.isFenced();
  }

  #member() {
    return memberWithId(this.row.membership, this.row.nodeId);
  }

  #enterReservation({ membership, definition }) {
    if (!this.#enter(membership)) return refuse("unfit");
    if (!this.isInStep(membership)) return refuse("membership");
    if (!this.#member() || this.row.phase !== "active") return refuse("unfit");
    const record = this.sequences.get(definition.name);
    const serves = record?.serving && isSameDefinition(record.definition, definition);
    return serves ? { record } : refuse("definition");
  }

  #endsTooLate({ definition, endMs }) {
    return endMs > this.clockMs() + definition.maxWindowMs + CLOCK_TOLERANCE_MS;
  }

  #markOf(name, slot) {
    return this.sequences.get(name).marks.find((held) => held.slot === slot)?.mark ?? 0n;
  }

  #raiseMark(name, slot, mark) {
    this.#store({ ...this.sequences.get(name), marks: [{ slot, mark }] });
  }

  #grant(name, worker, endMs) {
    this.#raiseMark(name, worker, BigInt(endMs));
    const busy = this.sequences.get(name).marks.filter(({ mark }) => mark >= this.clockMs());
    return { worker, busy: busy.map(({ slot }) => slot) };
  }

  #store(incoming) {
    const { name } = incoming.definition;
    let held = this.sequences.get(name) ?? incoming;
    if (!isSameDefinition(held.definition, incoming.definition)) {
      if (this.row.phase !== "joining" && (held.serving || !incoming.serving)) return false;
      held = { ...incoming, marks: held.marks };
    }
    this.sequences.set(name, combine(held, incoming));
    return true;
  }
}
