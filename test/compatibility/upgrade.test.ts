// Both promises at once: a fleet that is upgraded while it serves.
import { expect, test } from "vitest";
import { sqlNode } from "../../server/postgres/sql-node.js";
import { openClient, Postgres } from "../support/postgres.js";
import { launch, until } from "../support/resources.js";
import { ENV } from "../support/ticketd.js";
import { current } from "./build.js";
import { Loads, released, startOldFleet } from "./loads.js";

test("a rolling upgrade, in the guide's order, and the way back, fail no call of either client", async () => {
  const fleet = await startOldFleet(2);
  const watch = ({ bin }) =>
    launch(process.execPath, [bin, "node", "watch", "--db-file", fleet.dbFile], { env: ENV });
  const oldWatcher = watch(released);
  const loads = new Loads();
  for (const build of [released, current]) loads.add(build, fleet.servers);
  await loads.runOn(fleet.servers);
  const { version } = await released.json("node", "list", "--db-file", fleet.dbFile);
  expect(version).toBeTypeOf("number");

  oldWatcher.child.kill("SIGTERM");
  await oldWatcher.exited;
  const watcher = watch(current);
  fleet.bin = current.bin;
  await fleet.command("migrate");
  await loads.runOn(fleet.servers);
  for (const { bin } of [current, released]) {
    for (const server of fleet.servers) {
      expect(await server.stop()).toBe(0);
      server.bin = bin;
      await server.start();
      await until(async () => (await server.http("/readyz")).ok);
      await loads.runOn([server]);
    }
  }

  await loads.expectFlawless(released.connect(...fleet.servers));
  expect(watcher.alive).toBe(true);
  expect(JSON.parse(await fleet.command("check", "--json"))).toMatchObject({ ok: true });
  // No node was fenced and recovered on the way.
  expect(JSON.parse(await fleet.command("node", "list", "--json"))).toMatchObject({ version });
}, 240_000);

test("a node that is put back to the schema before grants nothing as another instance", async () => {
  const { url } = await Postgres.create();
  await released.mustRun("init", "--db", url);
  const client = await openClient(url);
  const nodeFor = (instance) =>
    sqlNode(
      (text) => client.query(text),
      () => ({ instance }),
    );
  const { instance, enrollment } = await nodeFor().describe();
  const [{ definition }] = await nodeFor().readSequences({ names: ["default"] });
  const [startMs, endMs] = [Date.now(), Date.now() + 1000];
  const { membership } = enrollment;
  const window = { membership, definition, revision: 0, workers: [[0, 9]], startMs, endMs };
  const round = { ...window, instance: "the one before", count: 1, above: 0n, limit: 9n };

  const stale = nodeFor(round.instance);
  await expect(stale.takeWindow(window)).rejects.toMatchObject({ instance });
  expect(await stale.grantRound(round)).toEqual({ refused: "restarted" });
  expect(await nodeFor(instance).takeWindow(window)).toMatchObject({ worker: 0 });
});
