// Lowering a ceiling that an earlier release put at the maximum, in virtual time.
import { expect, test } from "vitest";
import { migrateNodes } from "../../server/core/commands/migrate.js";
import { recoverNodes } from "../../server/core/commands/recover.js";
import { removeNodes } from "../../server/core/commands/remove.js";
import { blankRecord, combine } from "../../server/core/protocol/records.js";
import { MemoryNode } from "./memory/node.js";
import { Host } from "./network.js";
import { steadily } from "./steady-world.js";

const max = 1_000_000n;
const definition = { name: "ids", strategy: "auto-increment", start: 1n, max, headroom: 10n * max };
const asReleased = { ...blankRecord(definition), serving: true, proposed: max, granted: max };
const recordOn = ({ node }) => node.sequences.get("ids");
const agreeing = (world) => ({ ...world.commandContext(), confirm: async () => true });

const migrate = (world, hosts) => migrateNodes(world.databases(hosts), world.commandContext());

function merge({ node }, record) {
  node.merge({ membership: node.row.membership, sequences: [record] });
}

async function failOver(world, at) {
  world.hosts[at].crash();
  world.hosts[at] = new Host(`heir${at}`, MemoryNode, world);
  const [heir] = world.databases([world.hosts[at]]);
  const others = world.databases(world.hosts.toSpliced(at, 1));
  await recoverNodes(
    { targets: new Map([[at + 1, heir]]), past: new Map() },
    others,
    agreeing(world),
  );
}

test("migrate alone lowers it, an old record cannot raise it, and a failover skips a quarter", () =>
  steadily(async (world) => {
    for (const host of world.hosts) merge(host, asReleased);
    const first = await world.start();
    await first.next("ids");
    await world.sleep(1000);
    first.process.alive = false;
    expect(await world.check()).toMatchObject([{ code: "ceiling-far" }]);
    await migrate(world);
    for (const host of world.hosts) merge(host, asReleased);
    expect(await world.check()).toEqual([]);
    await failOver(world, 1);
    const id = await (await world.start()).next("ids");
    expect(id).toBeGreaterThan(max / 4n);
    expect(id).toBeLessThan(max / 4n + 4000n);
  }));

test("it stays while it is the only bound on a node that was forced out", () =>
  steadily(async (world) => {
    for (const host of world.hosts) merge(host, asReleased);
    const staying = world.hosts.slice(0, 2);
    world.hosts[2].crash();
    await removeNodes({ offsets: [3], force: true }, world.databases(staying), agreeing(world));
    await migrate(world, staying);
    expect(staying.map((host) => recordOn(host).proposed)).toEqual([max, max]);
  }));

test("a lowering that is cut short says so, until migrate is run again", () =>
  steadily(async (world) => {
    for (const host of world.hosts) merge(host, asReleased);
    for (const host of world.hosts) merge(host, { ...asReleased, ceilingStage: 1, granted: 0n });
    const server = await world.start();
    await expect(server.ids("ids")).rejects.toThrow("run `ticketd migrate` again");
    expect(await world.check()).toMatchObject([{ code: "lowering-unfinished" }]);
    await migrate(world);
    await world.sleep(1000);
    expect(await server.next("ids")).toBeLessThan(4n);
    expect(await world.check()).toEqual([]);
  }));

test("whoever races, and whichever writes are lost, no node may reserve past another's bound", async () => {
  for (let seed = 0; seed < 40; seed++) {
    const story = async (world) => {
      const { hosts, random } = world;
      const faults = [];
      const judge = () => {
        const records = hosts.map(recordOn);
        for (const [at, { granted, marks }] of records.entries()) {
          const own = marks.find(({ slot }) => slot === at + 1)?.mark ?? 0n;
          const survivors = [...records, records.toSpliced(at, 1).reduce(combine)];
          if (survivors.some(({ proposed }) => proposed < granted || proposed < own))
            faults.push(`seed ${seed}, at ${world.scheduler.nowMs} ms`);
        }
      };
      let lossRate = 0.1;
      for (const host of hosts) merge(host, asReleased);
      for (const { node } of hosts) {
        for (const method of ["merge", "reserveBlock", "witness"]) {
          node[method] = (request) => {
            if (random.chance(lossRate)) throw new Error("connection reset");
            const answer = MemoryNode.prototype[method].call(node, request);
            judge();
            return answer;
          };
        }
      }
      world.latencyMs = () => random.pick([1, 1, 5, 40, 150]);
      const servers = [await world.start(), await world.start(), await world.start()];
      // Their lock is a stub, so these race each other too.
      const commands = [0, 1].map(async () => {
        for (let run = 0; run < 3; run++) {
          await world.sleep(random.between(0, 800));
          await migrate(world).catch(() => {});
        }
      });
      const ids = await Promise.all(
        servers.map(async (server) => {
          const drawn = [];
          for (let call = 0; call < 8; call++) {
            drawn.push(...(await server.ids("ids", 2000).catch(() => [])));
            await world.sleep(random.between(0, 500));
          }
          return drawn;
        }),
      );
      expect(new Set(ids.flat()).size).toBe(ids.flat().length);
      await Promise.all(commands);
      lossRate = 0;
      await migrate(world);
      await world.sleep(10_000);
      expect(faults).toEqual([]);
      expect(await servers[0].ids("ids", 20_000)).toHaveLength(20_000);
      for (const host of hosts) expect(recordOn(host).proposed).toBeLessThan(max);
    };
    await steadily(story, { seed });
  }
});
