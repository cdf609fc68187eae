import { setTimeout as sleep } from "node:timers/promises";
import { Ledger } from "./ledger.js";
import { defer, until } from "./resources.js";

/** Steady calls on both strategies, through `next` and `nextBatch`, with every ID recorded. */
export class Load {
  failures = [];
  #ledgers = new Map();
  #callers = [];
  #stopped = false;

  constructor(client, { sequences = ["default", "orders"], batch = 200, pauseMs = 5 } = {}) {
    for (const sequence of sequences) {
      const ledger = new Ledger();
      this.#ledgers.set(sequence, ledger);
      const single = async () => [await client.next(sequence)];
      for (const draw of [single, single, () => client.nextBatch(sequence, batch)]) {
        const caller = { calls: 0 };
        caller.done = this.#call(caller, () => draw().then((ids) => ledger.add(ids)), pauseMs);
        this.#callers.push(caller);
      }
    }
    defer(() => this.#halt());
  }

  /** Resolves once at least `ms` have passed and every caller has made ten more calls. */
  async runsOn(ms = 300) {
    const before = this.#callers.map(({ calls }) => calls);
    await sleep(ms);
    await until(() => this.#callers.every(({ calls }, at) => calls >= before[at] + 10), 90_000);
  }

  ids(sequence) {
    return this.#ledgers.get(sequence).sorted();
  }

  async stop() {
    await this.#halt();
    const repeats = [...this.#ledgers.values()].reduce((sum, ledger) => sum + ledger.repeats(), 0);
    return { failures: this.failures.slice(0, 3), repeats };
  }

  #halt() {
    this.#stopped = true;
    return Promise.all(this.#callers.map(({ done }) => done));
  }

  async #call(caller, draw, pauseMs) {
    for (; !this.#stopped; caller.calls++) {
      await draw().catch((error) => this.failures.push(`${error.reason}: ${error.message}`));
      await sleep(pauseMs);
    }
  }
}

/** What `Load.stop` gives when all went well. */
export const FLAWLESS = { failures: [], repeats: 0 };
