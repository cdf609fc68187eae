// Judges waste: the numbers of an ordered sequence that a fault spends and no caller gets.
import assert from "node:assert/strict";
import { highestOf, larger } from "../../server/core/protocol/records.js";
import { defineOrdered } from "../../server/core/strategies/ordered/definition.js";
import { steadily } from "./steady-world.js";

const CALLERS = 20;
/** A round has one ID for each caller. A fault may cost the rounds in flight at its start and its end. */
export const MOST_A_FAULT = 4 * CALLERS;
const FAULTS = 4;
const NAME = "invoices";

/** What can befall one node. */
const AILMENTS = {
  down: (host) => host.crash(),
  "read-only": (host) => (host.node.readOnly = true),
  full: (host) => (host.writeError = "No space left on device"),
  locked: (host) => (host.lockedSequence = NAME),
  slow: (host, random) => (host.writeDelayMs = random.pick([150, 700])),
  hanging: (host, random) => (host.writeDelayMs = random.pick([1500, 9000])),
  "wrong clock": (host, random) => (host.process.skewMs = random.pick([-1, 1]) * 3 * 86_400_000),
  well() {},
};

/** One run, in which callers retry without end through faults. Gives what each fault wasted. */
export function simulateWaste(seed, { Node, trace, ailments = Object.keys(AILMENTS) } = {}) {
  const story = async (world) => {
    const { random, hosts } = world;
    const server = await world.start();
    const dated = random.chance(0.5) ? { period: "year" } : undefined;
    await server.catalog.create(defineOrdered(NAME, { dated }));
    const first = await server.next(NAME);
    const callers = new RetryingCallers(world, server, random.pick([500, 5000]));
    const wasted = () => {
      const marks = hosts.map(({ node }) => highestOf(node.sequences.get(NAME)));
      return Number(marks.reduce(larger) - first) - callers.served;
    };
    const costs = [];
    for (let fault = 0; fault < FAULTS; fault++) {
      const before = wasted();
      const kinds = hosts.map(() => random.pick(ailments));
      const forMs = random.pick([300, 8000, 25_000]);
      const stop = callers.start();
      await world.sleep(random.between(100, 300));
      for (const [at, host] of hosts.entries()) AILMENTS[kinds[at]](host, random);
      await world.sleep(forMs);
      if (forMs >= 8000) await compareVerdict(server, callers, kinds);
      for (const host of hosts) cure(host);
      await world.sleep(2000);
      await stop();
      await world.sleep(12_000);
      assert.equal(server.verdict(NAME).state, "ok", `it stays blocked after ${kinds}`);
      costs.push(wasted() - before);
      const what = `${kinds} for ${forMs} ms skipped ${costs.at(-1)} numbers`;
      trace?.(what);
      assert(costs.at(-1) <= (kinds.some((kind) => kind !== "well") ? MOST_A_FAULT : 0), what);
    }
    assert.equal(typeof (await server.next(NAME)), "bigint");
    return costs;
  };
  return steadily(story, { seed, Node });
}

function cure(host) {
  host.cure();
  host.up = true;
  host.lockedSequence = undefined;
  host.process.skewMs = 0;
}

async function compareVerdict(server, callers, kinds) {
  const { state, problems } = server.verdict(NAME);
  const got = await server.next(NAME);
  if (typeof got === "bigint") callers.served++;
  const expected = state === "blocked" ? problems[0].reason : "an ID";
  assert.equal(typeof got === "bigint" ? "an ID" : got, expected, `the verdict under ${kinds}`);
}

/** Each gives up on a call at its deadline, and calls again at once. */
class RetryingCallers {
  served = 0;

  constructor(world, server, timeoutMs) {
    Object.assign(this, { world, server, timeoutMs });
  }

  /** Returns a function that stops them. */
  start() {
    const { world } = this;
    let over = false;
    const loops = Array.from({ length: CALLERS }, async () => {
      while (!over) await this.#call().then(() => world.sleep(world.random.between(20, 400)));
    });
    return () => {
      over = true;
      return Promise.all(loops);
    };
  }

  #call() {
    const { world, server, timeoutMs } = this;
    const waiter = { cancelled: false, deadlineMs: server.process.monotonicMs() + timeoutMs };
    return new Promise((resolve) => {
      const cancel = world.scheduler.after(timeoutMs, () => resolve((waiter.cancelled = true)));
      void server.next(NAME, waiter).then((got) => {
        if (typeof got === "bigint" && !waiter.cancelled) this.served++;
        cancel();
        resolve();
      });
    });
  }
}
