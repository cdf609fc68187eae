import { isDeepStrictEqual } from "node:util";
import { TicketdError } from "../../../client/common/errors.js";
import type { Cluster } from "../cluster/cluster.js";
import { proposeThenGrant } from "../protocol/ceiling.js";
import type { Definition } from "../protocol/definition.js";
import { blankRecord, combine, combineAll, type SequenceRecord } from "../protocol/records.js";
import type { Conditions } from "../protocol/verdict.js";
import type { Runtime } from "../runtime.js";
import { conditionsOf } from "../serving/conditions.js";
import { withinClocks } from "../strategies/clock-marks.js";
import { isClosed } from "../strategies/majority.js";
import { nextRaise, strategyOf } from "../strategies/table.js";
import { advanced, type AdvanceOptions } from "./advance.js";
import { checkAsAsked, type CreateOptions, isAsAsked, newRecord } from "./creation.js";
import { type Change, revise, withNextRevision } from "./revise.js";
import type { Reading, SequenceReader } from "./sequence-reader.js";

export const MAX_SEQUENCES = 100_000;
const MAX_ATTEMPTS = 3;
/** In one attempt: its own, one more after a lost race, and a turn that only reads. */
const MAX_UPDATE_WRITES = 3;

/** The changes that a server makes on all nodes together: creating, advancing, updating and raising. */
export class SequenceWriter {
  readonly #cluster: Cluster;
  readonly #reader: SequenceReader;
  readonly #runtime: Runtime;

  constructor(cluster: Cluster, reader: SequenceReader, runtime: Runtime) {
    this.#runtime = runtime;
    this.#cluster = cluster;
    this.#reader = reader;
  }

  /**
   * Takes no lock. Racing creators store their definitions in offset order and stop at the first
   * node that holds another, so the first node decides, and the loser finishes the winner's work.
   */
  async create(
    definition: Definition,
    options: CreateOptions,
  ): Promise<{ record: SequenceRecord; created: boolean; changedSince?: string }> {
    const { name } = definition;
    const { past = 0n, dryRun } = options;
    const { record, created } = await this.#retry(`creating sequence "${name}"`, async () => {
      const before = this.#cluster.membership;
      const { answers, records, complete } = await this.#reader.read({ names: [name] });
      const stored = records.get(name);
      const pending = options.template !== undefined && stored?.settings?.text?.pending;
      const finished = answers.every(([held]) => held?.serving);
      if (stored?.serving && !pending && (finished || !complete))
        return { record: stored, created: false };
      const conditions = conditionsOf(this.#cluster, this.#runtime);
      const joins = past > 0n && stored && !stored.serving && isAsAsked(stored, definition);
      const known = joins ? advanced(stored, past, options, conditions) : stored;
      if (!stored && options.past === undefined) await this.#checkNotHeld(name);
      const wanted = known ?? newRecord(definition, options, conditions, this.#runtime);
      // A new sequence is open, so the read must be no older than the last closing.
      if (!complete || before !== conditions.membership) return undefined;
      const granted = await this.#raise(wanted, { isNew: !stored, dryRun });
      return granted && { record: granted, created: !stored?.serving };
    });
    const changedSince = checkAsAsked(record, definition, options);
    const isPast = record.floor >= past && past >= 0n;
    return {
      record: isPast ? record : await this.advance(name, past, options),
      created,
      changedSince,
    };
  }

  async allowNew(): Promise<boolean> {
    await this.#cluster.refresh();
    const wasHeld = this.#cluster.namesHeld;
    return this.#retry("allowing new names", async () =>
      (await this.#cluster.allowNames()) ? wasHeld : undefined,
    );
  }

  /** A program that creates its sequence at every start would begin a lost one at 1. */
  async #checkNotHeld(name: string): Promise<void> {
    if (!this.#cluster.namesHeld) return;
    // Another server may have just allowed them.
    await this.#cluster.refresh();
    if (!(this.#cluster.namesHeld as boolean)) return;
    throw new TicketdError(
      "CREATION_HELD",
      `the cluster was recovered with no survivor, and sequence "${name}" may have been lost with it. ` +
        "Create it with --past, above its highest ID in use (0 for a Snowflake or gapless one). " +
        "Once every lost sequence is back, run `ticketd sequence allow-new`",
    );
  }

  advance(name: string, past: bigint, options: AdvanceOptions): Promise<SequenceRecord> {
    return this.#change(`advancing sequence "${name}"`, name, options, (record, conditions) =>
      advanced(record, past, options, conditions),
    );
  }

  /** Opens a closed sequence whose scopes have each been advanced. */
  reopen(name: string, options: { dryRun?: boolean }): Promise<SequenceRecord> {
    return this.#change(`reopening sequence "${name}"`, name, options, (record, { membership }) => {
      // One that started closed may have met no closing. Every closing has a version above 1.
      const openedVersion = membership.orderedClosedVersion ?? 1;
      return strategyOf(record.definition).perScope && isClosed(record, membership)
        ? { ...record, openedVersion }
        : record;
    });
  }

  /**
   * Takes no lock either. Of two updates to one revision the first node takes one, and the loser goes
   * again on top of it. An update is done when a read shows it on every node.
   */
  async update(
    name: string,
    { dryRun, ...change }: Change & { dryRun?: boolean },
  ): Promise<{ before: SequenceRecord; record: SequenceRecord }> {
    let before: SequenceRecord | undefined;
    return this.#retry(`updating sequence "${name}"`, async () => {
      for (let writes = 0; writes < MAX_UPDATE_WRITES; writes++) {
        const { answers, records, complete } = await this.#reader.read({ names: [name] });
        const record = records.get(name);
        if (!record || !complete) return undefined;
        before ??= record;
        const version = this.#cluster.membership?.version ?? 0;
        const revised = revise(record, change, version, this.#runtime);
        const agreed = allHold(answers, record);
        const isDone = agreed && revised === record;
        if (isDone && !record.settings?.text?.pending) return { before, record };
        const next = revised === record && !agreed ? withNextRevision(record, version) : revised;
        const granted = await this.#raise(next, { dryRun });
        if (dryRun) return granted && { before, record: granted };
      }
      return undefined;
    });
  }

  /**
   * Puts the ceiling a headroom above `highest` and every mark. Gives it, or nothing if a node is away.
   * It is 0 while `migrate` lowers it.
   */
  async tryRaise(definition: Definition, highest: bigint): Promise<bigint | undefined> {
    if (!this.#cluster.isWhole()) return undefined;
    const marks = [{ slot: 0, mark: highest }];
    const known = { ...blankRecord(definition), serving: true, marks };
    const raising = this.#change("raising the ceiling", definition.name, {}, (record) =>
      combine(known, record),
    );
    return (await raising.catch(() => undefined))?.granted;
  }

  /** Reads the sequence from every node, and writes what `change` makes of it to every node. */
  #change(
    what: string,
    name: string,
    { dryRun }: { dryRun?: boolean },
    change: (record: SequenceRecord, conditions: Conditions) => SequenceRecord,
  ): Promise<SequenceRecord> {
    return this.#retry(what, async () => {
      // Taken before the read, so that a sequence which is closed after it stays closed.
      const conditions = conditionsOf(this.#cluster, this.#runtime);
      const { answers, complete } = await this.#reader.read({ names: [name] });
      const held = answers.flat().map((record) => withinClocks(record, conditions.nowMs));
      const record = combineAll(held).get(name);
      const changed = record && change({ ...record, serving: true }, conditions);
      if (!changed || !complete) return undefined;
      const areHeld = !changed.settings?.text?.pending && allHold(answers, changed);
      return this.#raise(changed, { dryRun, omitsSettings: areHeld });
    });
  }

  /**
   * Returns the record as granted, or nothing if any node did not take part. Settings may hold a key,
   * so those that every node has are left out.
   */
  async #raise(
    record: SequenceRecord,
    { isNew = false, dryRun = false, omitsSettings = false },
  ): Promise<SequenceRecord | undefined> {
    const members = this.#cluster.inService();
    const { membership } = this.#cluster;
    if (!membership || !this.#cluster.isWhole()) return undefined;
    let maxSequences = isNew ? MAX_SEQUENCES : undefined;
    const raise = nextRaise(record, membership.step);
    const grants = await proposeThenGrant([raise], members, async ({ monitor }, records) => {
      if (dryRun) return monitor.writes.failure === undefined;
      const sequences = omitsSettings
        ? records.map((r) => ({ ...r, settings: undefined }))
        : records;
      const request = { membership, sequences, maxSequences };
      // Only the first write counts the sequences: once it is made, the creation may be finished.
      maxSequences = undefined;
      const answer = await monitor.write((node) => node.merge(request));
      if (!("refused" in answer)) return answer.conflicts.length === 0;
      if (answer.refused !== "full") return false;
      throw new TicketdError(
        "TOO_MANY_SEQUENCES",
        `the cluster has ${MAX_SEQUENCES} sequences, which is the limit. Share an existing one`,
      );
    });
    return grants?.reduce(combine, record);
  }

  async #retry<T>(what: string, attempt: () => Promise<T | undefined>): Promise<T> {
    for (let attempts = 1; ; attempts++) {
      const result = await attempt().catch((error: unknown) => {
        if (error instanceof TicketdError && error.reason === "NO_NODE") return undefined;
        throw error;
      });
      if (result !== undefined) return result;
      if (attempts === MAX_ATTEMPTS) break;
      await this.#cluster.refresh();
    }
    const problems = this.#cluster.problems.ofNodes().join("; ");
    throw new TicketdError(
      "NODE_REQUIRED",
      `${what} needs every node, and can be tried again: ` +
        (problems || "the nodes disagree. Run `ticketd check`"),
    );
  }
}

/** Whether every node that was read has this record's settings. */
function allHold(answers: Reading["answers"], { settings }: SequenceRecord): boolean {
  return answers.every(([held]) => isDeepStrictEqual(held?.settings, settings));
}
