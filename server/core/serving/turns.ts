import { TicketdError } from "../../../client/common/errors.js";
import type { Runtime } from "../runtime.js";

/** As many as a node is sent at once, so that a round which has begun goes out at once. */
const AT_ONCE = 4;
/** A sequence is refused a turn that is further off than this. It is under a client's timeout. */
const MAX_LINE_MS = 3500;
/** A turn is expected to take the median of this many, which one pause does not move. */
const SAMPLES = 15;

interface Place {
  start(): void;
  refuse(error: TicketdError): void;
}

/**
 * The line in which a server's ordered sequences wait for the nodes. It is kept as short as the nodes
 * can work off in good time, so they stay busy with rounds that somebody still waits for.
 */
export class Turns {
  readonly #runtime: Runtime;
  readonly #line: Place[] = [];
  readonly #tookMs: number[] = [];
  #free = AT_ONCE;
  #maxLine = Infinity;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /**
   * Runs `work` in its turn, or rejects as soon as that is known to be too far off. `work` gives false
   * if it found nothing to do, and its time then says nothing of the nodes.
   */
  async run(work: () => Promise<boolean>): Promise<void> {
    if (this.#free > 0) this.#free--;
    else await this.#waitInLine();
    const startedMs = this.#runtime.monotonicMs();
    let counts = true;
    try {
      counts = await work();
    } finally {
      if (counts) this.#note(this.#runtime.monotonicMs() - startedMs);
      const next = this.#line.shift();
      if (next) next.start();
      else this.#free++;
    }
  }

  #waitInLine(): Promise<void> {
    return new Promise((start, refuse) => {
      this.#line.push({ start, refuse });
      this.#shorten();
    });
  }

  #note(tookMs: number): void {
    if (this.#tookMs.push(tookMs) > SAMPLES) this.#tookMs.shift();
    if (this.#line.length === 0) {
      this.#maxLine = Infinity;
      return;
    }
    const medianMs = this.#tookMs.toSorted((a, b) => a - b)[(this.#tookMs.length - 1) >> 1] ?? 0;
    this.#maxLine = Math.ceil((AT_ONCE * MAX_LINE_MS) / medianMs);
    this.#shorten();
  }

  #shorten(): void {
    if (this.#line.length <= this.#maxLine) return;
    const error = new TicketdError(
      "TOO_MANY_WAITING",
      `${this.#maxLine} ordered sequences wait for the nodes already, which takes ` +
        `${MAX_LINE_MS / 1000} s. Add servers, put the nodes nearer, or use one gapless sequence with scopes`,
    );
    for (const place of this.#line.splice(this.#maxLine)) place.refuse(error);
  }
}
