// When a server makes its whole levelling passes, in a cluster where each takes many seconds.
import { expect, test } from "vitest";
import { PAGE_SIZE } from "../../server/core/protocol/pages.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { steadily } from "./steady-world.js";

const PAGES = 12;

/** Fills the nodes, and returns a list that gains `{ startMs, endMs }` for each whole pass. */
async function watchPasses(world) {
  const creator = await world.start();
  await creator.catalog.create(defineAutoIncrement("orders", {}));
  creator.process.alive = false;
  const [{ node }] = world.hosts;
  const [record] = node.readSequences({ names: ["orders"] });
  const sequences = Array.from({ length: PAGES * PAGE_SIZE }, (_, at) => ({
    ...record,
    definition: { ...record.definition, name: `s${at}` },
  }));
  for (const host of world.hosts) host.node.merge({ membership: node.row.membership, sequences });
  world.latencyMs = () => 400;

  const passes = [];
  const read = node.readForLevelling.bind(node);
  node.readForLevelling = (request) => {
    const nowMs = creator.process.monotonicMs();
    if (request.after === "") passes.push({ startMs: nowMs });
    passes.at(-1).endMs = nowMs;
    return read(request);
  };
  return passes;
}

test("a node that returns during a pass waits only for the end of that one", () =>
  steadily(async (world) => {
    const passes = await watchPasses(world);
    const away = world.hosts[2];
    away.up = false;
    await world.start();
    await world.sleep(2000);
    away.up = true;
    await world.sleep(60_000);

    const [first, second] = passes;
    expect(first.endMs - first.startMs).toBeGreaterThan(9000);
    expect(second.startMs - first.endMs).toBeLessThan(4000);
  }));

test("a node that keeps coming and going leaves the others half of the time", () =>
  steadily(async (world) => {
    const passes = await watchPasses(world);
    await world.start();
    for (let turn = 0; turn < 40; turn++) {
      world.hosts[2].up = turn % 2 === 1;
      await world.sleep(5000);
    }

    const later = passes.slice(1);
    const busyMs = later.slice(0, -1).reduce((sum, pass) => sum + pass.endMs - pass.startMs, 0);
    expect(later.length).toBeGreaterThan(4);
    expect(busyMs / (later.at(-1).startMs - later[0].startMs)).toBeLessThanOrEqual(0.5);
  }));
