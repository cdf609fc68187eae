import { setTimeout as sleep } from "node:timers/promises";
import { Ledger } from "../support/ledger.js";
import { defer, until } from "../support/resources.js";
import { Example, EXAMPLES } from "./examples.js";

const SEQUENCES = ["default", "orders"];
const PAUSE_MS = 10;

const workerNumberOf = (id) => (id >> 12n) & 1023n;
const emptyTally = () => ({
  calls: 0,
  failures: [],
  longestWaitMs: 0,
  inARow: 0,
  workers: new Set(),
});

/** The three examples, each making one call after another, on both strategies. */
export class Callers {
  #ledgers = SEQUENCES.map(() => new Ledger());
  #tallies = {};
  #loops = [];
  #stopped = false;

  /** `routes` has each language's `{ target, env }`. Resolves once all three are getting IDs. */
  static async start(routes) {
    const callers = new Callers();
    for (const language of Object.keys(EXAMPLES)) {
      const { target, env } = routes[language];
      callers.#tallies[language] = emptyTally();
      callers.#loops.push(callers.#call(language, new Example(language, target, env)));
    }
    defer(() => callers.stop());
    await callers.succeed(50);
    return callers;
  }

  /** Resolves once every language has made this many further calls, the last of them with no failure between. */
  async succeed(count) {
    const tallies = Object.values(this.#tallies);
    for (const tally of tallies) tally.inARow = 0;
    const reached = until(() => tallies.every(({ inARow }) => inARow >= count), 90_000);
    await Promise.race([reached, ...this.#loops]);
  }

  /** Resolves once every language has had a further ID from each server, so that a fault will meet it. */
  async reach(servers) {
    const tallies = Object.values(this.#tallies);
    for (const { workers } of tallies) workers.clear();
    const reached = until(
      () => tallies.every(({ workers }) => workers.size >= servers.length),
      90_000,
    );
    await Promise.race([reached, ...this.#loops]);
  }

  /** What each language has seen since this was last called. */
  takeTallies() {
    const taken = this.#tallies;
    this.#tallies = Object.fromEntries(Object.keys(taken).map((name) => [name, emptyTally()]));
    return taken;
  }

  /** Among the IDs of all three languages together. */
  repeats() {
    return this.#ledgers.reduce((sum, ledger) => sum + ledger.repeats(), 0);
  }

  async stop() {
    this.#stopped = true;
    await Promise.allSettled(this.#loops);
  }

  async #call(language, example) {
    for (let call = 0; !this.#stopped; call++) {
      // In runs of 12, so that the turns of the sequences never fall in step with those of the servers.
      const turn = Math.floor(call / 12) % SEQUENCES.length;
      const startedMs = performance.now();
      const answer = await example.next(SEQUENCES[turn]);
      const tally = this.#tallies[language];
      tally.calls++;
      tally.longestWaitMs = Math.max(tally.longestWaitMs, performance.now() - startedMs);
      if (typeof answer === "bigint") {
        this.#ledgers[turn].add([answer]);
        tally.inARow++;
        if (SEQUENCES[turn] === "default") tally.workers.add(workerNumberOf(answer));
      } else {
        tally.failures.push(answer);
        tally.inARow = 0;
      }
      await sleep(PAUSE_MS);
    }
  }
}
