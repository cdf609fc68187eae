import { TicketdError } from "../../../client/common/errors.js";
import { raiseRounds } from "../protocol/ceiling.js";
import type { Cluster } from "../cluster/cluster.js";
import { type Definition, formatDefinition, isSameDefinition } from "../protocol/definition.js";
import type { SequenceReader } from "./sequence-reader.js";
import { blankRecord, combine, combineAll, type SequenceRecord } from "../protocol/records.js";

export const MAX_SEQUENCES = 100_000;
const MAX_ATTEMPTS = 3;

/** The changes that a server makes on all nodes together: creating, advancing, raising ceilings. */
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
      const { answers, complete } = await this.#reader.read({ names: [name] });
      const stored = combineAll(answers.flat()).get(name);
      const finished = answers.every(([record]) => record?.serving);
      if (stored?.serving && (finished || !complete)) return { record: stored, created: false };
      const record = complete && (await this.#raise(stored ?? blankRecord(definition), !stored));
      return record ? { record, created: !stored?.serving } : undefined;
    });
    if (isSameDefinition(result.record.definition, definition)) return result;
    throw new TicketdError(
      "DEFINITION_DIFFERS",
      `sequence "${name}" exists as ${formatDefinition(result.record.definition)}. ` +
        "A sequence is never redefined: choose another name",
    );
  }

  async advance(definition: Definition, past: bigint): Promise<SequenceRecord> {
    const { name } = definition;
    if (definition.strategy !== "auto-increment") {
      throw new TicketdError(
        "WRONG_STRATEGY",
        `sequence "${name}" is a Snowflake sequence; only auto-increment ones can be advanced`,
      );
    }
    if (past < 0n || past >= definition.max) {
      throw new TicketdError(
        "INVALID_ARGUMENT",
        `past must be from 0 to below the sequence's maximum, ${definition.max}; got ${past}`,
      );
    }
    return this.#retry(`advancing sequence "${name}"`, () =>
      this.#readAndRaise({ ...blankRecord(definition), floor: past }),
    );
  }

  /** Raises the ceiling above `highest` and every mark. Returns it, or nothing if a node is away. */
  async tryRaise(definition: Definition, highest: bigint): Promise<bigint | undefined> {
    const known = { ...blankRecord(definition), marks: [{ slot: 0, mark: highest }] };
    const raise = () => this.#readAndRaise(known);
    if (!this.#isWhole()) return undefined;
    return (await this.#retry("raising the ceiling", raise).catch(() => undefined))?.granted;
  }

  async #readAndRaise(known: SequenceRecord): Promise<SequenceRecord | undefined> {
    const { answers, complete } = await this.#reader.read({ names: [known.definition.name] });
    const record = answers.flat().reduce(combine, { ...known, serving: true });
    return complete ? this.#raise(record, false) : undefined;
  }

  /** Returns the record as granted, or nothing if any node did not take part. */
  async #raise(record: SequenceRecord, isNew: boolean): Promise<SequenceRecord | undefined> {
    const activeNodes = this.#cluster.inService();
    const { membership } = this.#cluster;
    if (!membership || !this.#isWhole()) return undefined;
    const { proposal, grant } = raiseRounds(record, membership.step);
    for (const round of [proposal, grant]) {
      for (const active of activeNodes) {
        const maxSequences =
          isNew && round === proposal && active === activeNodes[0] ? MAX_SEQUENCES : undefined;
        const answer = await active.monitor.call((node) =>
          node.merge({ membership, sequences: [round], maxSequences }),
        );
        if ("refused" in answer && answer.refused === "full") {
          throw new TicketdError(
            "TOO_MANY_SEQUENCES",
            `the cluster has ${MAX_SEQUENCES} sequences, which is the limit. Share an existing one`,
          );
        }
        if ("refused" in answer || answer.conflicts.length > 0) return undefined;
      }
    }
    return combine(record, grant);
  }

  #isWhole(): boolean {
    return this.#cluster.inService().length === this.#cluster.membership?.members.length;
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
    const problems = this.#cluster.nodeProblems().join("; ");
    throw new TicketdError(
      "NODE_REQUIRED",
      `${what} needs every node, and can be tried again: ` +
        (problems || "the nodes disagree. Run `ticketd check`"),
    );
  }
}
