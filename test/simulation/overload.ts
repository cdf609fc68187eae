// Judges overload: far more sequences are in use than the nodes can serve, and progress must go on.
import assert from "node:assert/strict";
import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { defineOrdered } from "../../server/core/strategies/ordered/definition.js";
import { steadily } from "./steady-world.js";

/** So many keep the nodes busy, and no more. */
const FEW = 8;
const SPAN_MS = 12_000;
const TIMEOUT_MS = 5000;

/** What one node of three suffers meanwhile. */
const AILMENTS = {
  well() {},
  down: (host) => host.crash(),
  slow: (host) => (host.writeDelayMs = 600),
  full: (host) => (host.writeError = "No space left on device"),
};

/** One run: a few sequences, then a crowd of them, and then each once more. Gives what the crowd got. */
export function simulateOverload(seed) {
  const story = async (world) => {
    const { random, hosts } = world;
    const server = await world.start();
    const [ours, theirs] =
      seed % 3 === 2 ? [defineOrdered, defineGapless] : [defineGapless, defineOrdered];
    const crowd = Array.from({ length: random.pick([250, 400]) }, (_, at) => ours(`s${at}`, {}));
    const [quiet, other] = [ours("quiet", {}), theirs("other", {})];
    const calls = new Calls(world, server);
    for (const definition of [...crowd, quiet, other]) {
      await server.catalog.create(definition);
      await calls.make(definition);
    }
    const oneWayMs = random.pick([30, 50]);
    world.latencyMs = () => random.between(oneWayMs - 3, oneWayMs + 3);
    const ailment = Object.keys(AILMENTS)[seed % 4];
    AILMENTS[ailment](hosts[0]);
    await world.sleep(3000);
    const peak = await calls.load(crowd.slice(0, FEW));

    const loaded = calls.load(crowd);
    await world.sleep(1000);
    const [seldom, beside] = await Promise.all([calls.load([quiet], 1000), calls.load([other])]);
    const seen = await loaded;
    const what = `with ${crowd.length} sequences and a node ${ailment}`;
    assert(
      seen.served >= peak.served / 2,
      `it served ${seen.served} calls ${what}, and ${peak.served} with ${FEW}`,
    );
    assert.equal(seen.timedOut, 0, `calls timed out ${what}, and were not refused`);
    assert(seen.refusedLate <= seen.refused / 20, `${seen.refusedLate} refusals came late ${what}`);
    assert.equal(seldom.refused + seldom.timedOut, 0, `a quiet sequence was not served ${what}`);
    assert(
      beside.served > SPAN_MS / (10 * oneWayMs),
      `the other strategy got ${beside.served} calls ${what}`,
    );

    await world.sleep(3000);
    for (const definition of crowd.slice(-FEW))
      assert.equal(await calls.make(definition), "served", `service did not resume ${what}`);
    return seen;
  };
  return steadily(story, { seed });
}

/** Each sequence has one caller, so its numbers must come one by one: a refusal spends none. */
class Calls {
  #last = new Map();

  constructor(world, server) {
    Object.assign(this, { world, server });
  }

  /** One caller for each sequence, for a while. One that is refused soon tries again. */
  async load(definitions, pauseMs = 0) {
    const { world, server } = this;
    const seen = { served: 0, refused: 0, refusedLate: 0, timedOut: 0 };
    const nowMs = () => server.process.monotonicMs();
    const endMs = nowMs() + SPAN_MS;
    const caller = async (definition) => {
      while (nowMs() < endMs) {
        const calledMs = nowMs();
        const outcome = await this.make(definition);
        if (outcome !== "served" || nowMs() < endMs) seen[outcome]++;
        if (outcome === "refused" && nowMs() - calledMs > 1000) seen.refusedLate++;
        await world.sleep(outcome === "served" ? pauseMs : world.random.between(100, 500));
      }
    };
    await Promise.all(definitions.map(caller));
    return seen;
  }

  async make({ name, strategy }) {
    const { world, server } = this;
    const waiter = { name: "", deadlineMs: server.process.monotonicMs() + TIMEOUT_MS };
    const next = (this.#last.get(name) ?? 0n) + 1n;
    const assign = async () => {
      const numbers = await server.registry.numbers(name);
      const [result] = await numbers.assign([{ scope: "", key: `k${next}` }], waiter);
      return result.number ?? result.reason;
    };
    const got = await new Promise((resolve) => {
      const cancel = world.scheduler.after(TIMEOUT_MS, () => resolve("TIMEOUT"));
      (strategy === "gapless" ? assign() : server.next(name, waiter)).then(resolve).then(cancel);
    });
    waiter.cancelled = true;
    if (typeof got !== "bigint") return got === "TOO_MANY_WAITING" ? "refused" : "timedOut";
    assert.equal(got, next, `${name} skipped or repeated a number`);
    this.#last.set(name, got);
    return "served";
  }
}
