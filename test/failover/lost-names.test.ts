import { expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { mustTicketd } from "../support/ticketd.js";

test("after a recovery from a backup, a sequence that it lacks is not begun again at 1", async () => {
  const fleet = await Fleet.start({ nodes: 1, servers: 1 });
  const [[node], [server]] = [fleet.nodes, fleet.servers];
  const backup = await node.dump();
  /** What the application does at each start. */
  const create = ({ admin }, name) => admin.createSequence({ name, ordered: {} });
  await create(fleet.client, "inv");
  expect(await fleet.client.nextBatch("inv", 3)).toEqual([1n, 2n, 3n]);

  await server.kill();
  await node.restore(backup);
  await mustTicketd(["node", "recover", `1=${node.url}`]);
  const client = connect(await server.start());
  await expect(create(client, "inv")).rejects.toMatchObject({
    reason: "CREATION_HELD",
    message: expect.stringMatching(/--past.*allow-new|allow-new.*--past/s),
  });
  await expect(client.next("inv")).rejects.toMatchObject({ reason: "UNKNOWN_SEQUENCE" });
  const known = await client.admin.createSequence({ name: "orders", autoIncrement: {} });
  expect(known.created).toBe(false);

  const sequence = (...args) => mustTicketd(["sequence", ...args, "--server", server.address]);
  await sequence("create", "inv", "--strategy", "ordered", "--past", "3");
  expect((await create(client, "inv")).created).toBe(false);
  expect(await client.next("inv")).toBe(4n);
  await server.restart();
  await expect(create(connect(server), "other")).rejects.toMatchObject({ reason: "CREATION_HELD" });
  await sequence("allow-new");
  expect((await create(connect(server), "other")).created).toBe(true);
});
