import type { Connection } from "./connection.js";
import type { Runtime, Timer } from "./runtime.js";

export interface RollCallOptions {
  readonly runtime: Runtime;
  readonly list: { readonly connections: readonly Connection[]; readonly resolving: boolean };
  /** How long the others are waited for once one server has answered. */
  readonly graceMs: number;
  readonly onEnd: () => void;
}

/**
 * Probes every listed server, so that each says its cluster before any is asked for IDs. The wait
 * counts from the first answer, since a process that has just started is slow to connect to anyone.
 */
export class RollCall {
  readonly #options: RollCallOptions;
  readonly #asked = new Set<Connection>();
  readonly #done = new Set<Connection>();
  #graceTimer: Timer | undefined;

  constructor(options: RollCallOptions) {
    this.#options = options;
  }

  /** Its probe has ended, with an answer or without. */
  probed(connection: Connection, answered: boolean): void {
    const { runtime, graceMs } = this.#options;
    this.#done.add(connection);
    if (answered) this.#graceTimer ??= runtime.after(graceMs, () => this.#endWithoutTheRest());
    this.advance();
  }

  /** Call it to begin, and after each change of the list. */
  advance(): void {
    const { runtime, list } = this.#options;
    const { connections, resolving } = list;
    const nobodyToDisagree = connections.length < 2;
    if (!resolving && (nobodyToDisagree || connections.every((one) => this.#done.has(one)))) {
      this.#end();
      return;
    }
    for (const connection of connections) {
      if (this.#asked.has(connection)) continue;
      this.#asked.add(connection);
      connection.probeNow(runtime.nowMs());
    }
  }

  /** Those that are missing stay out of the rotation until they answer, so no call waits twice. */
  #endWithoutTheRest(): void {
    for (const connection of this.#options.list.connections) {
      if (!this.#done.has(connection)) connection.fail("silent");
    }
    this.#end();
  }

  #end(): void {
    this.#graceTimer?.cancel();
    this.#options.onEnd();
  }
}
