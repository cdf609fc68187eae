import { TicketdError } from "../../../client/common/errors.js";
import type { Cluster } from "../cluster/cluster.js";
import type { SequenceQuery } from "../protocol/node.js";
import { PAGE_SIZE } from "../protocol/pages.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import { hasStrategy } from "../strategies/table.js";

/** What the nodes that answered hold, a list each. */
export interface Reading {
  readonly answers: readonly SequenceRecord[][];
  /** What they know together, by name. */
  readonly records: ReadonlyMap<string, SequenceRecord>;
  /** Every member answered. */
  readonly complete: boolean;
}

interface Lookup {
  readonly name: string;
  resolve(record: SequenceRecord): void;
  reject(error: unknown): void;
}

/**
 * Finds sequences on the nodes. Nothing is remembered of a name that was not found, so a sequence
 * created elsewhere works at once. Lookups share one statement at a time instead, which bounds what
 * a flood of unknown names can cost.
 */
export class SequenceReader {
  readonly #cluster: Cluster;
  readonly #pending: Lookup[] = [];
  #looking = false;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Asks every node in service. Throws NO_NODE if none answers. */
  async read(query: SequenceQuery): Promise<Reading> {
    const cluster = this.#cluster;
    for (let attempt = 0; attempt < 2; attempt++) {
      if (attempt > 0) await cluster.refresh();
      const results = await Promise.all(
        cluster.inService().map(({ monitor }) => monitor.read((node) => node.readSequences(query))),
      );
      const answers = results.filter((result) => Array.isArray(result));
      const complete = answers.length === cluster.membership?.members.length;
      if (answers.length > 0) return { answers, records: combineAll(answers.flat()), complete };
    }
    throw new TicketdError(
      "NO_NODE",
      `no node can be asked about sequences: ${cluster.problems.ofNodes().join("; ")}`,
    );
  }

  /** The record of a sequence that serves. */
  find(name: string): Promise<SequenceRecord> {
    return new Promise((resolve, reject) => {
      this.#pending.push({ name, resolve, reject });
      if (!this.#looking) void this.#lookUpPending();
    });
  }

  /** Up to `limit` sequences in name order, and the name to go on after if there may be more. */
  async list(after: string, limit: number): Promise<{ records: SequenceRecord[]; next?: string }> {
    const { records } = await this.read({ after, limit: limit + 1 });
    const all = [...records].sort(([a], [b]) => (a < b ? -1 : 1));
    const page = all.slice(0, limit);
    return {
      records: page
        .map(([, record]) => record)
        .filter((record) => record.serving && hasStrategy(record.definition)),
      next: all.length > limit ? page.at(-1)?.[0] : undefined,
    };
  }

  async #lookUpPending(): Promise<void> {
    this.#looking = true;
    while (this.#pending.length > 0) {
      const batch = this.#pending.splice(0, PAGE_SIZE);
      try {
        const { records, complete } = await this.read({ names: batch.map(({ name }) => name) });
        for (const lookup of batch) {
          const record = records.get(lookup.name);
          if (record?.serving) lookup.resolve(record);
          else lookup.reject(record && !complete ? unfinished(lookup.name) : unknown(lookup.name));
        }
      } catch (error) {
        for (const lookup of batch) lookup.reject(error);
      }
    }
    this.#looking = false;
  }
}

function unknown(name: string): TicketdError {
  return new TicketdError(
    "UNKNOWN_SEQUENCE",
    `there is no sequence "${name}". Create it with ` +
      `\`ticketd sequence create ${name} --strategy snowflake\` (or auto-increment, ordered or gapless)`,
  );
}

function unfinished(name: string): TicketdError {
  return new TicketdError(
    "NO_NODE",
    `only a node that is down can tell whether the creation of sequence "${name}" was finished`,
  );
}
