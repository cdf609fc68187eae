import { isDeepStrictEqual } from "node:util";
import { TicketdError } from "../../../client/common/errors.js";
import type { Cluster } from "../cluster/cluster.js";
import { proposeThenGrant } from "../protocol/ceiling.js";
import { type Definition, isSameDefinition, isSameIdentity } from "../protocol/definition.js";
import {
  blankRecord,
  combine,
  combineAll,
  currentOf,
  type SequenceRecord,
} from "../protocol/records.js";
import { formatDefinition, nextRaise, strategyOf } from "../strategies/table.js";
import { type Change, revise, withNextRevision } from "./revise.js";
import type { SequenceReader } from "./sequence-reader.js";

export const MAX_SEQUENCES = 100_000;
const MAX_ATTEMPTS = 3;
/** In one attempt: its own, one more after a lost race, and a turn that only reads. */
const MAX_UPDATE_WRITES = 3;

/** The changes that a server makes on all nodes together: creating, advancing, updating and raising. */
export class SequenceWriter {
  readonly #cluster: Cluster;
  readonly #reader: SequenceReader;

  constructor(cluster: Cluster, reader: SequenceReader) {
    this.#cluster = cluster;
    this.#reader = reader;
  }

  /**
   * Takes no lock. Racing creators store their definitions in offset order and stop at the first
   * node that holds another, so the first node decides, and the loser finishes the winner's work.
   */
  async create(definition: Definition): Promise<{ record: SequenceRecord; created: boolean }> {
    const { name } = definition;
    const result = await this.#retry(`creating sequence "${name}"`, async () => {
      // Taken before the read, so that a sequence which exists by then is never opened by this.
      const blank = { ...blankRecord(definition), ...this.#opening(definition) };
      const { answers, complete } = await this.#reader.read({ names: [name] });
      const stored = combineAll(answers.flat()).get(name);
      if (!stored) strategyOf(definition).checkNew?.(definition, this.#cluster.time.nowMs());
      const finished = answers.every(([record]) => record?.serving);
      if (stored?.serving && (finished || !complete)) return { record: stored, created: false };
      const record = complete && (await this.#raise(stored ?? blank, !stored));
      return record ? { record, created: !stored?.serving } : undefined;
    });
    // Programs create their sequences at every start, with the settings that they always had.
    const forms = [result.record.definition, currentOf(result.record)];
    if (forms.some((form) => isSameDefinition(form, definition))) return result;
    throw new TicketdError(
      "DEFINITION_DIFFERS",
      `sequence "${name}" exists as ${formatDefinition(currentOf(result.record))}. ` +
        (isSameIdentity(result.record.definition, definition)
          ? "Change its settings with `ticketd sequence update`"
          : "A sequence is never redefined: choose another name"),
    );
  }

  async advance(record: SequenceRecord, past: bigint): Promise<SequenceRecord> {
    const { definition } = record;
    const { name } = definition;
    const strategy = strategyOf(definition);
    if (!strategy.checkAdvance) {
      throw new TicketdError(
        "WRONG_STRATEGY",
        `sequence "${name}" is ${strategy.title} sequence, whose IDs cannot be advanced`,
      );
    }
    strategy.checkAdvance(currentOf(record), past, this.#cluster.time.nowMs());
    const opening = this.#opening(definition);
    return this.#retry(`advancing sequence "${name}"`, () =>
      this.#readAndRaise({ ...blankRecord(definition), floor: past, ...opening }),
    );
  }

  /**
   * Takes no lock either. Of two updates to one revision the first node takes one, and the loser goes
   * again on top of it. An update is done when a read shows it on every node.
   */
  async update(
    name: string,
    change: Change,
  ): Promise<{ before: SequenceRecord; record: SequenceRecord }> {
    let before: SequenceRecord | undefined;
    return this.#retry(`updating sequence "${name}"`, async () => {
      for (let writes = 0; writes < MAX_UPDATE_WRITES; writes++) {
        const { answers, complete } = await this.#reader.read({ names: [name] });
        const record = combineAll(answers.flat()).get(name);
        if (!record || !complete) return undefined;
        before ??= record;
        const version = this.#cluster.membership?.version ?? 0;
        const revised = revise(record, change, version);
        const agreed = answers.every(([held]) =>
          isDeepStrictEqual(held?.settings, record.settings),
        );
        if (agreed && revised === record) return { before, record };
        await this.#raise(revised === record ? withNextRevision(record, version) : revised, false);
      }
      return undefined;
    });
  }

  /** Raises the ceiling above `highest` and every mark. Returns it, or nothing if a node is away. */
  async tryRaise(definition: Definition, highest: bigint): Promise<bigint | undefined> {
    const known = { ...blankRecord(definition), marks: [{ slot: 0, mark: highest }] };
    const raise = () => this.#readAndRaise(known);
    if (!this.#cluster.isWhole()) return undefined;
    return (await this.#retry("raising the ceiling", raise).catch(() => undefined))?.granted;
  }

  async #readAndRaise(known: SequenceRecord): Promise<SequenceRecord | undefined> {
    const { answers, complete } = await this.#reader.read({ names: [known.definition.name] });
    const record = answers.flat().reduce(combine, { ...known, serving: true });
    return complete ? this.#raise(record, false) : undefined;
  }

  /** Returns the record as granted, or nothing if any node did not take part. */
  async #raise(record: SequenceRecord, isNew: boolean): Promise<SequenceRecord | undefined> {
    const members = this.#cluster.inService();
    const { membership } = this.#cluster;
    if (!membership || !this.#cluster.isWhole()) return undefined;
    let maxSequences = isNew ? MAX_SEQUENCES : undefined;
    const raise = nextRaise(record, membership.step);
    const grants = await proposeThenGrant([raise], members, async ({ monitor }, sequences) => {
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

  /** What opens a sequence that the loss of a majority has closed. */
  #opening(definition: Definition): { openedVersion?: number } {
    const openedVersion = this.#cluster.membership?.orderedClosedVersion;
    return openedVersion && strategyOf(definition).needsMajority ? { openedVersion } : {};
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
