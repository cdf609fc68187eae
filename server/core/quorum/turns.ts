import { TicketdError } from "../../../client/common/errors.js";
import type { Runtime } from "../runtime.js";
import { AT_ONCE } from "./lane.js";
import { Pace } from "./pace.js";

/** A turn that is further off than this is refused. It is well under a client's timeout. */
const MAX_WAIT_MS = 3000;
const SAMPLES = 9;

/** Kinds of work. They take turns with each other, so a crowd of one kind holds up no other. */
export type TurnKind = "ordered" | "gapless" | "read" | "quiet";

interface Waiting {
  readonly pace: Pace;
  readonly places: { start(): void; refuse(error: TicketdError): void }[];
}

/**
 * Lets a few of a server's sequences ask the nodes at once, and the others wait. No more may wait than
 * the nodes can work off in good time, so under overload they stay busy with rounds that are still wanted.
 */
export class Turns {
  readonly #runtime: Runtime;
  /** The kind that had a turn last is last. */
  readonly #kinds = new Map<TurnKind, Waiting>();
  #free = AT_ONCE;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  get isFull(): boolean {
    return this.#free === 0;
  }

  /** How far off the turn is of one that has so many of its own kind before it. By default, all. */
  waitMs(kind: TurnKind, before = this.#waitingOf(kind).places.length): number {
    let workMs = 0;
    for (const { pace, places } of this.#kinds.values())
      workMs += Math.min(places.length, before + 1) * pace.expectedMs;
    return workMs / AT_ONCE;
  }

  /**
   * Runs `work` in its turn, or rejects as soon as that is known to be too far off. `work` gives
   * nothing if it found nothing to do, and its time then says nothing of the nodes.
   */
  async run<T>(kind: TurnKind, work: () => Promise<T>): Promise<T> {
    const { pace, places } = this.#waitingOf(kind);
    if (this.#free > 0) this.#free--;
    else {
      await new Promise<void>((start, refuse) => {
        places.push({ start, refuse });
        this.#shorten(kind);
      });
    }
    const startedMs = this.#runtime.monotonicMs();
    let wasIdle = false;
    try {
      const result = await work();
      wasIdle = result === undefined;
      return result;
    } finally {
      if (!wasIdle) pace.note(startedMs, this.#runtime.monotonicMs());
      this.#passOn();
      this.#shorten(kind);
    }
  }

  #waitingOf(kind: TurnKind): Waiting {
    let waiting = this.#kinds.get(kind);
    if (!waiting) this.#kinds.set(kind, (waiting = { pace: new Pace(SAMPLES), places: [] }));
    return waiting;
  }

  #passOn(): void {
    for (const [kind, waiting] of this.#kinds) {
      const next = waiting.places.shift();
      if (!next) continue;
      this.#kinds.delete(kind);
      this.#kinds.set(kind, waiting);
      next.start();
      return;
    }
    this.#free++;
  }

  #shorten(kind: TurnKind): void {
    const { places } = this.#waitingOf(kind);
    let error: TicketdError | undefined;
    while (places.length > 0 && this.waitMs(kind, places.length - 1) > MAX_WAIT_MS) {
      error ??= new TicketdError(
        "TOO_MANY_WAITING",
        `so many sequences wait for the nodes that this one's turn is over ${MAX_WAIT_MS / 1000} s away. ` +
          "Add servers, put the nodes nearer, or use one gapless sequence with scopes",
      );
      places.pop()?.refuse(error);
    }
  }
}
