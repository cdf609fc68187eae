import type { Refusal } from "../protocol/node.js";

/** So that rounds leave a node's connections for heartbeats and reservations. */
export const AT_ONCE = 4;
/** A node that falls further behind misses the oldest statements, and is levelled later. */
const MAX_WAITING = 64;
const MAX_WAITING_OF_SEQUENCE = 8;

const BEHIND = { refused: "behind" } as const;

export type Reply<T> = Promise<T | Refusal<string>>;

export interface Statement<T> {
  /** The sequence that it writes to. A read has none, and keeps to no order. */
  readonly sequence?: string;
  /** Whether its round still waits for it. */
  isAwaited(): boolean;
  /** It must not reject. It gives nothing if it is no longer worth sending. */
  send(): Reply<T> | undefined;
}

interface Waiting extends Statement<unknown> {
  resolve(answer: unknown): void;
}

/**
 * Sends one node the statements of every round. Those of one sequence go one at a time and in order:
 * otherwise a slow node would get a round's promise before the accept of the round before, and refuse that.
 */
export class Lane {
  readonly #waiting: Waiting[] = [];
  readonly #inFlight = new Set<Waiting>();

  send<T>(statement: Statement<T>): Reply<T> {
    return new Promise((resolve) => {
      this.#waiting.push({ ...statement, resolve });
      const own = this.#waiting.filter(({ sequence }) => sequence === statement.sequence);
      if (own.length > MAX_WAITING_OF_SEQUENCE) this.#dropOldestOf(own);
      if (this.#waiting.length > MAX_WAITING) this.#dropOldestOf(this.#waiting);
      this.#sendNext();
    });
  }

  #dropOldestOf(statements: readonly Waiting[]): void {
    const oldest = statements.find((statement) => !statement.isAwaited());
    if (oldest) this.#take(oldest).resolve(BEHIND);
  }

  #sendNext(): void {
    while (this.#inFlight.size < AT_ONCE) {
      const next = this.#next();
      if (!next) return;
      const reply = this.#take(next).send();
      next.resolve(reply ?? BEHIND);
      if (!reply) continue;
      this.#inFlight.add(next);
      void reply.then(() => {
        this.#inFlight.delete(next);
        this.#sendNext();
      });
    }
  }

  /** A sequence whose round still waits goes before those that only catch up. */
  #next(): Waiting | undefined {
    const busy = [...this.#inFlight].map(({ sequence }) => sequence);
    const free = this.#waiting.filter(({ sequence }) => !sequence || !busy.includes(sequence));
    const awaited = free.find((statement) => statement.isAwaited());
    return awaited ? free.find(({ sequence }) => sequence === awaited.sequence) : free[0];
  }

  #take(statement: Waiting): Waiting {
    this.#waiting.splice(this.#waiting.indexOf(statement), 1);
    return statement;
  }
}
