import { isDeepStrictEqual } from "node:util";
import { CLOCK_TOLERANCE_MS } from "../../server/core/protocol/clock.js";
import { isSameDefinition, isSameIdentity } from "../../server/core/protocol/definition.js";
import {
  isSameLineage,
  isSameMembership,
  memberWithId,
} from "../../server/core/protocol/membership.js";
import { SCHEMA_VERSION } from "../../server/core/protocol/node.js";
import {
  combine,
  compareSettings,
  currentOf,
  highestOf,
  larger,
  markIn,
  revisionOf,
  smaller,
} from "../../server/core/protocol/records.js";
import { isSameText, keptText } from "../../server/core/protocol/text.js";
import { halfOf } from "../../server/core/strategies/snowflake/workers.js";
import { MemoryAcceptor } from "./memory-acceptor.js";
import {
  BLANK_LIFE,
  describeLife,
  isFencedBy,
  withConfirmation,
  withPulse,
} from "./memory-life.js";

const refuse = (refused) => ({ refused });
const mod = (value, by) => ((value % by) + by) % by;

/**
 * The functions of migrations/, in memory. `node-contract.test.ts` holds the two to the same
 * answers. Each defence is a method, so that a double can take it out.
 */
export class MemoryNode extends MemoryAcceptor {
  schemaVersion = 0;
  row = undefined;
  /** Records are replaced, never changed, so a copy of the map is a backup. */
  sequences = new Map();
  /** The node ids that were shown to have forgotten. */
  rewinds = [];
  /** A promotion raises it. */
  timeline = 1;
  readOnly = false;
  life = BLANK_LIFE;

  /** `identity` stands for Postgres's own, less the timeline, and `clockMs` reads the node's clock. */
  constructor(identity, clockMs) {
    super();
    this.identity = identity;
    this.instance = identity;
    this.clockMs = clockMs;
    this.startedMs = clockMs();
  }

  backup() {
    const { schemaVersion, row, rewinds, life } = this;
    return {
      schemaVersion,
      row,
      rewinds,
      life,
      sequences: new Map(this.sequences),
      ledgers: structuredClone(this.ledgers),
    };
  }

  restore(backup) {
    Object.assign(this, backup, {
      sequences: new Map(backup.sequences),
      ledgers: structuredClone(backup.ledgers),
    });
  }

  identityAs(trusted) {
    return trusted ? this.identity : `${this.identity}/${this.timeline}`;
  }

  hasForgotten() {
    return this.rewinds.includes(this.row.nodeId);
  }

  isFenced() {
    return this.row.identity !== this.identityAs(this.row.trusted) || this.hasForgotten();
  }

  failsReceipt({ receipts } = {}) {
    const receipt = receipts?.[this.row?.nodeId];
    if (!receipt || this.markOf(receipt.sequence, receipt.slot) >= receipt.mark) return false;
    if (this.isFencedBy(receipt) && !this.readOnly && !this.hasForgotten())
      this.rewinds = [...this.rewinds, receipt.nodeId];
    return true;
  }

  isFencedBy(receipt) {
    return isFencedBy(this.life, this.instance, receipt);
  }

  runsStatementFor(instance) {
    return instance === this.instance;
  }

  describeLife() {
    const { instance, startedMs } = this;
    return describeLife(this.life, { instance, startedMs, nowMs: this.clockMs() });
  }

  isOfHalf(worker, half) {
    return half === undefined || halfOf(worker, this.row.membership.step) === half;
  }

  isInStep(membership) {
    return isSameMembership(this.row.membership, membership);
  }

  isActive() {
    return this.row.phase === "active";
  }

  ceilingOf(record) {
    return record.granted;
  }

  closedUntilMs(definition) {
    return this.#member().closedAtMs + definition.maxWindowMs + 2 * CLOCK_TOLERANCE_MS;
  }

  isClosed(record) {
    return (record.openedVersion ?? 0) < (this.row.membership.orderedClosedVersion ?? 0);
  }

  hasReached(timeMs) {
    return timeMs <= this.clockMs() + CLOCK_TOLERANCE_MS;
  }

  markOf(name, slot) {
    const record = this.sequences.get(name);
    return record ? markIn(record, slot) : 0n;
  }

  migrate() {
    this.schemaVersion = SCHEMA_VERSION;
  }

  canReadTimeline() {
    return true;
  }

  lockHolder() {}

  oldTransaction() {
    return null;
  }

  describe(request) {
    const { row, schemaVersion } = this;
    const isMeant = (request?.instance ?? this.instance) === this.instance;
    const lacksReceipt = isMeant && this.failsReceipt(request);
    const failed = lacksReceipt && this.isFencedBy(request.receipts[row.nodeId]);
    const life = this.describeLife();
    let changeCount = 0n;
    for (const record of this.sequences.values()) {
      changeCount += record.floor + BigInt(revisionOf(record) + (record.openedVersion ?? 0));
    }
    return {
      instance: this.instance,
      clockMs: this.clockMs(),
      standby: false,
      readOnly: this.readOnly,
      fsync: true,
      fullPageWrites: true,
      schemaVersion,
      lastBreakingVersion: Math.min(2, schemaVersion),
      changeCount: String(changeCount),
      life,
      enrollment: row
        ? {
            nodeId: row.nodeId,
            phase: row.phase,
            membership: row.membership,
            fenced: failed || this.isFenced(),
            forgot: failed || this.hasForgotten(),
            confirmed: life.sinceMs !== undefined,
            lacksReceipt,
            trusted: row.trusted,
            timelineHidden: false,
            incomplete: row.joinedEmpty && row.phase === "joining",
          }
        : null,
    };
  }

  showReceipt(receipt) {
    return this.describe({ receipts: { [receipt.nodeId]: receipt } });
  }

  readSequences({ names, after, limit, advancedOnly }) {
    this.#requireSchema();
    const changed = ({ floor, settings, openedVersion }) => floor > 0n || settings || openedVersion;
    const wanted = ([name, record]) =>
      names ? names.includes(name) : name > after && (changed(record) || !advancedOnly);
    const found = [...this.sequences].filter(wanted).sort(([a], [b]) => (a < b ? -1 : 1));
    return found.slice(0, limit).map(([, record]) => record);
  }

  readForLevelling(request) {
    if (!this.isOfCluster(request.membership)) return refuse("unfit");
    return this.#knowsBetter(request.membership)
      ? refuse("membership")
      : { records: this.readSequences(request) };
  }

  reserveBlock(request) {
    const { refused, record } = this.enterReservation(request);
    if (refused) return refuse(refused);
    const { name, max, headroom = max } = currentOf(record);
    const { offset } = this.#member();
    const step = BigInt(this.row.membership.step);
    const highest = larger(highestOf(record), request.above);
    const first = highest + step - ((highest + step - BigInt(offset)) % step);
    const ceiling = smaller(max, this.ceilingOf(record));
    if (first > max || request.needed > (max - highest + step - 1n) / step)
      return { refused: "exhausted", highest };
    if (first > ceiling) return refuse("ceiling");
    const span = larger(8n * step, [2n ** 40n, (max - highest) / 64n, headroom].reduce(smaller));
    const count = [BigInt(request.count), span / (8n * step), (ceiling - first) / step + 1n].reduce(
      smaller,
    );
    const receipt = this.raiseMark(name, offset, first + (count - 1n) * step);
    return { first, count: Number(count), ceiling: record.granted, receipt };
  }

  takeWindow(request) {
    const { refused } = this.enterReservation(request);
    if (refused) return refuse(refused);
    const { definition, startMs, endMs } = request;
    if (Math.abs(startMs - this.clockMs()) > CLOCK_TOLERANCE_MS || this.#endsTooLate(request)) {
      return refuse("clock");
    }
    if (startMs <= this.closedUntilMs(definition)) return refuse("closed");
    const { step } = this.row.membership;
    for (const [low, high] of request.workers) {
      for (let n = low + mod(this.#member().offset - low, step); n <= high; n += step) {
        if (this.isOfHalf(n, request.half) && this.markOf(definition.name, n) < startMs)
          return this.#grant(definition.name, n, endMs);
      }
    }
    return refuse("no-free-worker");
  }

  extendWindow(request) {
    const { refused } = this.enterReservation(request);
    if (refused) return refuse(refused);
    if (this.#endsTooLate(request)) return refuse("clock");
    const { definition, worker, heldEndMs, endMs } = request;
    const { offset, closedAtMs } = this.#member();
    const surelyHeldAfterMs = Math.max(this.clockMs(), closedAtMs) + 2 * CLOCK_TOLERANCE_MS;
    const held =
      mod(worker - offset, this.row.membership.step) === 0 &&
      this.markOf(definition.name, worker) === BigInt(heldEndMs) &&
      heldEndMs > Math.min(this.closedUntilMs(definition), surelyHeldAfterMs);
    return held ? this.#grant(definition.name, worker, endMs) : refuse("not-held");
  }

  grantRound(request) {
    const { refused, record } = this.enterReservation(request);
    if (refused) return refuse(refused);
    if (this.isClosed(record)) return refuse("closed");
    if (request.instance !== this.instance) return refuse("restarted");
    if (!this.hasReached(request.notBeforeMs)) return refuse("clock");
    const highest = [record.floor, request.above, markIn(record, 0)].reduce(larger);
    const last = highest + BigInt(request.count);
    if (last > request.limit) return { refused: "exhausted", highest };
    return { first: highest + 1n, receipt: this.raiseMark(request.definition.name, 0, last) };
  }

  witness(request) {
    const { membership, definition, slot, mark, ceiling, floor } = request;
    if (!this.enter(request)) return refuse("unfit");
    if (this.#knowsBetter(membership)) return refuse("membership");
    if (!this.#mayWitness(request)) return refuse("unfit");
    const granted = this.isInStep(membership) ? ceiling : 0n;
    const incoming = { definition, serving: true, proposed: granted, granted, floor, marks: [] };
    if (!this.#store(incoming)) return refuse("definition");
    const seen = this.#seen(request);
    if (seen.previous >= mark) return seen;
    return { ...seen, receipt: this.raiseMark(definition.name, slot, mark) };
  }

  readWitness(request) {
    const { membership, definition } = request;
    if (!this.isOfCluster(membership)) return refuse("unfit");
    if (this.#knowsBetter(membership) && !this.isFenced()) return refuse("membership");
    if (!this.#mayWitness(request)) return refuse("unfit");
    const held = this.sequences.get(definition.name);
    if (!held?.serving || isSameIdentity(held.definition, definition)) return this.#seen(request);
    return refuse(this.isFenced() ? "unfit" : "definition");
  }

  tryWrite(request) {
    return this.enter(request) ? {} : refuse("unfit");
  }

  pulse(request) {
    if (!this.enter(request)) return refuse("unfit");
    this.life = withPulse(this.life, request, { instance: this.instance, nowMs: this.clockMs() });
    return {};
  }

  confirm(request) {
    if (!this.enter(request) || this.row.phase === "joining") return refuse("unfit");
    if (!this.isInStep(request.membership)) return refuse("membership");
    if (request.instance !== this.instance) return refuse("restarted");
    this.life = withConfirmation(this.life, request, this.clockMs());
    return {};
  }

  merge(request) {
    const { membership, maxSequences = Infinity } = request;
    if (!this.enter(request)) return refuse("unfit");
    if (!this.isInStep(membership)) return refuse("membership");
    if (!this.#member()) return refuse("unfit");
    return this.sequences.size >= maxSequences ? refuse("full") : this.#storeAll(request);
  }

  catchUp(request) {
    return this.isOfCluster(request.membership) && !this.hasForgotten()
      ? this.#storeAll(request)
      : refuse("unfit");
  }

  adopt(request) {
    const { membership } = request;
    if (!this.enter(request)) return refuse("unfit");
    if (this.row.membership.version < membership.version) this.row = { ...this.row, membership };
    return this.isInStep(membership) ? {} : refuse("membership");
  }

  changeLineage({ membership }) {
    const { row } = this;
    if (!this.enter({ membership: row.membership })) return refuse("unfit");
    if (isSameMembership(row.membership, membership)) return {};
    if (row.membership.version >= membership.version) return refuse("membership");
    const isListed = memberWithId(membership, row.nodeId);
    if (isListed ? row.phase !== "joining" : row.membership.clusterId !== membership.clusterId)
      return refuse("unfit");
    this.row = { ...row, membership };
    return {};
  }

  dropMarks(request) {
    if (!this.enter(request) || this.row.phase !== "joining") return refuse("unfit");
    for (const name of request.names)
      this.sequences.set(name, { ...this.sequences.get(name), marks: [] });
    return {};
  }

  setPhase(request) {
    if (!this.enter(request)) return refuse("unfit");
    if (!this.isInStep(request.membership)) return refuse("membership");
    const confirmation = { instance: this.instance, afterMs: 0, compared: true };
    if (this.row.phase === "joining")
      this.life = withConfirmation(this.life, confirmation, this.clockMs());
    this.row = { ...this.row, phase: request.phase };
    return {};
  }

  setTrust({ membership, trusted }) {
    if (!this.isOfCluster(membership) || this.isFenced()) return refuse("unfit");
    this.row = { ...this.row, trusted, identity: this.identityAs(trusted) };
    return {};
  }

  resume({ nodeId, membership }) {
    if (!this.isOfCluster(membership) || this.row.nodeId !== nodeId || this.hasForgotten())
      return refuse("unfit");
    this.row = { ...this.row, membership, identity: this.identityAs(this.row.trusted) };
    return {};
  }

  enroll({ nodeId, membership, trusted = false }) {
    this.#requireSchema();
    const joinedEmpty = !this.row || (this.row.joinedEmpty && this.row.phase === "joining");
    this.row = {
      nodeId,
      phase: "joining",
      identity: this.identityAs(trusted),
      membership,
      trusted,
      joinedEmpty,
    };
    this.life = BLANK_LIFE;
    return {};
  }

  #requireSchema() {
    if (this.schemaVersion === 0) throw new Error('schema "ticketd" does not exist');
  }

  isOfCluster(membership) {
    this.#requireSchema();
    return this.row !== undefined && isSameLineage(this.row.membership, membership);
  }

  enter(request) {
    return !this.failsReceipt(request) && this.isOfCluster(request.membership) && !this.isFenced();
  }

  #member() {
    return memberWithId(this.row.membership, this.row.nodeId);
  }

  #knowsBetter(membership) {
    return !this.isInStep(membership) && this.row.membership.version >= membership.version;
  }

  #mayWitness({ reserverId }) {
    return this.#member() && this.row.phase !== "joining" && this.row.nodeId !== reserverId;
  }

  #seen({ definition: { name }, slot }) {
    const held = this.sequences.get(name);
    return { previous: this.markOf(name, slot), floor: held?.serving ? held.floor : 0n };
  }

  enterReservation(request) {
    const { membership, definition, revision } = request;
    if (!this.enter(request)) return refuse("unfit");
    if (!this.isInStep(membership)) return refuse("membership");
    if (!this.#member() || !this.isActive()) return refuse("unfit");
    const record = this.sequences.get(definition.name);
    if (!record?.serving || !isSameIdentity(record.definition, definition))
      return refuse("definition");
    return revisionOf(record) > revision ? refuse("settings") : { record };
  }

  #endsTooLate({ definition, endMs }) {
    return endMs > this.clockMs() + definition.maxWindowMs + CLOCK_TOLERANCE_MS;
  }

  /** Returns the receipt. */
  raiseMark(sequence, slot, mark) {
    const record = this.sequences.get(sequence);
    if (markIn(record, slot) < mark) {
      const marks = record.marks.filter((held) => held.slot !== slot);
      marks.push({ slot, mark });
      this.sequences.set(sequence, { ...record, marks: marks.sort((a, b) => a.slot - b.slot) });
    }
    return { nodeId: this.row.nodeId, sequence, slot, mark };
  }

  #grant(name, worker, endMs) {
    const receipt = this.raiseMark(name, worker, BigInt(endMs));
    const nowMs = this.clockMs();
    const busy = this.sequences.get(name).marks.filter(({ mark }) => mark >= nowMs);
    return { worker, busy: busy.map(({ slot }) => slot), receipt };
  }

  #storeAll({ sequences }) {
    const conflicts = sequences.filter((record) => !this.#store(record));
    return { conflicts: conflicts.map(({ definition }) => definition.name).sort() };
  }

  #store(incoming) {
    const { name } = incoming.definition;
    const joining = this.row.phase === "joining";
    let held = this.sequences.get(name) ?? incoming;
    const isAlike = held.serving && incoming.serving ? isSameIdentity : isSameDefinition;
    if (!isAlike(held.definition, incoming.definition)) {
      if (!joining && (held.serving || !incoming.serving)) return false;
      held = { ...incoming, marks: held.marks };
    }
    const rank = compareSettings(incoming, held);
    const [theirs, ours] = [incoming.settings?.text, held.settings?.text];
    const text =
      joining || (rank > 0 && ours?.pending) ? keptText(theirs, ours) : keptText(ours, theirs);
    const besideText = ({ settings }) => ({ ...settings, text: undefined });
    const refused =
      !joining &&
      ((rank === 0 && !isDeepStrictEqual(besideText(held), besideText(incoming))) ||
        (theirs && !isSameText(text, theirs)));
    const taken = refused ? { ...incoming, settings: undefined, openedVersion: 0 } : incoming;
    const record = joining ? combine(taken, held) : combine(held, taken);
    const withText = text && !refused;
    this.sequences.set(
      name,
      withText ? { ...record, settings: { ...record.settings, text } } : record,
    );
    return !refused;
  }
}
