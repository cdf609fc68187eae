// What a server tells its operator when one node's heartbeat has news that another's has yet to show.
import { expect, test } from "vitest";
import { HEARTBEAT_MS } from "../../server/core/cluster/heartbeat.js";
import { commandsOf, emptyHost, scenario } from "./scenario.js";

const WRONG_ADVICE = /off the list|Add it to --db|ticketd init/;

/** Makes a change between two heartbeats of a server, which then hears from the first node alone. */
async function hearOfChange(world, listed, change) {
  const { issuer, process } = world.start();
  const { cluster } = issuer;
  await world.sleep(100);
  await cluster.setEndpoints(listed.map((host) => world.network.endpoint(process, host)));
  const { version } = cluster.membership;
  await change(commandsOf(world));
  expect(cluster.membership.version).toBe(version);
  world.logs.length = 0;
  await cluster.monitors[0].probe();
  expect(cluster.membership.version).toBeGreaterThan(version);
  return () => [...world.logs, ...cluster.problems.ofNodes()].join("\n");
}

test(
  "a node that was recovered twice since its last heartbeat is not taken for a removed one",
  scenario(async (world) => {
    const [first, second] = world.hosts;
    const said = await hearOfChange(world, [first, second], async (commands) => {
      await commands.recover([[2, second]], [], [first]);
      await commands.recover([[2, second]], [], [first]);
    });
    expect(said()).not.toMatch(WRONG_ADVICE);
    await world.sleep(HEARTBEAT_MS);
    expect(said()).not.toMatch(WRONG_ADVICE);
  }),
);

test(
  "a listed database that was added since its last heartbeat is neither empty nor missing",
  scenario(async (world) => {
    const third = emptyHost(world, "db3");
    const said = await hearOfChange(world, [...world.hosts, third], ({ add }) => add(third));
    expect(said()).not.toMatch(WRONG_ADVICE);
  }),
);

test(
  "a node that was replaced is reported after its next heartbeat, though that fails",
  scenario(async (world) => {
    const [first, second] = world.hosts;
    const said = await hearOfChange(world, [first, second], (commands) => {
      second.crash();
      return commands.recover([[2, emptyHost(world, "db3")]]);
    });
    await world.sleep(2 * HEARTBEAT_MS);
    expect(said()).toMatch(/server: no URL reaches the node at offset 2/);
  }),
);

test(
  "a node that was removed is reported after its next heartbeat",
  scenario(async (world) => {
    const said = await hearOfChange(world, world.hosts, ({ remove }) => remove(2));
    await world.sleep(HEARTBEAT_MS);
    expect(said()).toMatch(/server: node db2 is no longer a node of the cluster/);
  }),
);
