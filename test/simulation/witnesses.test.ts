// Who may vouch for a node that has restarted: only a peer that could have recorded what it granted.
import { describe, expect, test } from "vitest";
import { defineOrdered } from "../../server/core/strategies/ordered/definition.js";
import { play } from "./doubles.js";
import { rewoundSurvivor } from "./histories.js";
import { commandsOf, drawFresh, restart, scenario } from "./scenario.js";

const lifeOf = ({ node }) => node.describe().life;

const RECORDING_NOTHING = {
  fenced: ({ node }) => node.timeline++,
  "read-only": ({ node }) => (node.readOnly = true),
  full: (host) => (host.writeError = "no space left on device"),
  locked: (host) => (host.writeDelayMs = 3_600_000),
};

describe.each(Object.entries(RECORDING_NOTHING))("beside a peer that is %s", (_, disable) => {
  test(
    "a node that was put back is neither used nor confirmed",
    scenario(async ({ hosts: [peer, alone], create, start, sleep }) => {
      await create("orders", {});
      disable(peer);
      const backup = alone.node.backup();
      const before = start();
      expect(await drawFresh(before)).toBeUndefined();
      before.process.alive = false;
      restart(alone, backup);
      const after = start();
      for (let second = 0; second < 15; second++, await sleep(1000))
        expect(await drawFresh(after)).toMatchObject({ reason: "NO_NODE" });
      expect(lifeOf(alone).sinceMs).toBeUndefined();
    }),
  );

  test(
    "a node that restarts under a running server serves again",
    scenario(async ({ hosts: [peer, alone], create, start, sleep }) => {
      await create("orders", {});
      disable(peer);
      const server = start();
      await sleep(10_000);
      restart(alone);
      await sleep(8000);
      expect(await drawFresh(server)).toBeUndefined();
      expect(lifeOf(alone)).toMatchObject({ sinceMs: expect.any(Number), compared: false });
    }),
  );

  test(
    "two nodes that start cold vouch for each other",
    scenario(async ({ hosts: [peer, ...others], create, start, sleep }) => {
      await create("orders", {});
      disable(peer);
      for (const host of others) restart(host);
      expect(await drawFresh(start())).toBeUndefined();
      await sleep(10_000);
      for (const host of others)
        expect(lifeOf(host)).toMatchObject({ sinceMs: expect.any(Number), compared: false });
    }, 3),
  );
});

test(
  "of two nodes that are put back to different moments, the later is not believed on the earlier's word",
  scenario(async ({ hosts, create, start, sleep }) => {
    await create("orders", {});
    const backups = [];
    for (const host of hosts) {
      backups.push(host.node.backup());
      for (const only of hosts) {
        const server = start({ hosts: [only] });
        expect(await drawFresh(server)).toBeUndefined();
        server.setHosts(hosts);
        await sleep(3000);
        server.process.alive = false;
      }
    }
    for (const [at, host] of hosts.entries()) restart(host, backups[at]);
    const server = start();
    await sleep(10_000);
    expect(hosts[0].node.isFenced()).toBe(true);
    expect(await drawFresh(server)).toMatchObject({ reason: "NO_NODE" });
  }),
);

test(
  "a peer that is only slow to write is a witness from the first call on",
  scenario(async ({ hosts: [slow, restarted], create, start }) => {
    await create("orders", {});
    slow.writeDelayMs = 600;
    slow.node.reserveBlock = () => ({ refused: "unfit" });
    restart(restarted);
    expect(await drawFresh(start())).toBeUndefined();
  }),
);

test(
  "a node that is resumed beside a fenced peer can still be fenced by a receipt",
  scenario(async (world) => {
    const [fenced, restarted] = world.hosts;
    fenced.node.timeline++;
    restart(restarted);
    await commandsOf(world).resume([2], world.hosts);
    expect(lifeOf(restarted)).toMatchObject({ sinceMs: expect.any(Number), compared: false });
  }),
);

test(
  "a fenced node is resumed beside a lone restarted one only with the word for both",
  scenario(async (world) => {
    const [fenced, restarted] = world.hosts;
    await world.create("orders", {});
    fenced.node.timeline++;
    restart(restarted);
    const { resume } = commandsOf(world);
    await expect(resume([1], world.hosts)).rejects.toThrow(/node resume 1 2.*node recover 1/);
    expect(fenced.node.isFenced()).toBe(true);
    await resume([1, 2], world.hosts);
    expect((await world.start().ids("orders"))[0]).toBeLessThan(3n);
  }),
);

test.each([
  ["recovered", (commands, fenced, alone) => commands.recover([[1, fenced]], [], [alone])],
  ["forced out", (commands) => commands.forceOut(1)],
])("a survivor that was put back gives only new IDs once its fenced peer is %s", (_, force) =>
  expect(play(0, { focus: rewoundSurvivor(force) })).resolves.toBeUndefined(),
);

test.each([
  ["closes, unless the survivor is resumed", false, { reason: "SEQUENCE_CLOSED" }],
  ["goes on, once the survivor is resumed", true, undefined],
])("beside a lone survivor that has restarted, an ordered sequence %s", (_, resumes, outcome) =>
  scenario(async (world) => {
    const [lost, survivor] = world.hosts;
    const before = world.start();
    await before.issuer.catalog.create(defineOrdered("tickets", {}));
    const backup = survivor.node.backup();
    expect(await before.draw("tickets", 10)).toBeUndefined();
    before.process.alive = false;
    lost.crash();
    restart(survivor, resumes ? undefined : backup);
    if (resumes) await commandsOf(world).resume([2], [survivor]);
    await commandsOf(world).forceOut(1);
    const after = world.start();
    await world.sleep(8000);
    expect({ outcome: await after.draw("tickets", 10) }).toMatchObject({ outcome });
  })(),
);
