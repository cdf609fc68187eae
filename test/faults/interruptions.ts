// Kills a node command after each of its writes in turn.
import { expect } from "vitest";
import { addNode } from "../../server/core/commands/add.js";
import { checkCluster } from "../../server/core/commands/check.js";
import { initCluster } from "../../server/core/commands/init.js";
import { recoverNodes } from "../../server/core/commands/recover.js";
import { removeNodes } from "../../server/core/commands/remove.js";
import { remoteDatabase } from "../../server/postgres/remote.js";
import { systemRuntime as runtime } from "../../server/system/runtime.js";
import { connect, times } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { Ledger } from "../support/ledger.js";
import { Postgres, sql } from "../support/postgres.js";

const context = { runtime, say() {} };
const recover = (targets, survivors) =>
  recoverNodes({ targets: new Map(targets), past: new Map() }, survivors, context);

/** Each command on the databases a and b, which are the cluster, and c; and the nodes afterwards. */
export const COMMANDS = {
  init: [([a, b]) => initCluster([a, b], undefined, context), [0, 1]],
  add: [([a, b, c]) => addNode(c, [a, b], context), [0, 1, 2]],
  remove: [([a, b]) => removeNodes({ offsets: [2], force: false }, [a, b], context), [0]],
  "remove --force": [([a]) => removeNodes({ offsets: [2], force: true }, [a], context), [0]],
  recover: [([a, , c]) => recover([[2, c]], [a]), [0, 2]],
  "recover with no survivor": [
    ([a, , c]) =>
      recover(
        [
          [1, a],
          [2, c],
        ],
        [],
      ),
    [0, 2],
  ],
};

/** Resolves to whether the command was killed: after that write it runs no more, and its connections drop. */
function killAfter(writes, urls, command) {
  const sessions = [];
  return new Promise((resolve, reject) => {
    const mortal = (session) => {
      sessions.push(session);
      const entries = ["migrate", "enroll", "adopt", "changeLineage", "merge", "setPhase"].map(
        (method) => [
          method,
          async (request) => {
            const answer = await session[method](request);
            if (--writes > 0) return answer;
            sessions.forEach(({ close }) => close());
            return new Promise(() => resolve(true));
          },
        ],
      );
      return { ...session, ...Object.fromEntries(entries) };
    };
    const databases = urls
      .map(remoteDatabase)
      .map(({ address, connect }) => ({ address, connect: () => connect().then(mortal) }));
    command(databases).then(() => resolve(false), reject);
  });
}

export async function expectSoundAfterEachKill(name) {
  const postgres = await Postgres.create();
  const urls = await times(3, () => postgres.createDatabase());
  const [command, members] = COMMANDS[name];
  const after = members.map((at) => urls[at]);
  let writes = 0;
  for (let killed = true; killed;) {
    await Promise.all(urls.map((url) => sql(url, "DROP SCHEMA IF EXISTS ticketd CASCADE")));
    const ledger = new Ledger();
    const draw = async (db) => {
      const server = await serve({ db });
      const client = connect(server);
      await client.admin.createSequence({ name: "orders", autoIncrement: {} });
      ledger.add(await client.nextBatch("orders", 100));
      await server.close();
    };
    if (name !== "init") {
      await COMMANDS.init[0](urls.map(remoteDatabase));
      await draw(urls.slice(0, 2));
    }
    killed = await killAfter(++writes, urls, command);
    await command(urls.map(remoteDatabase));
    const { problems } = await checkCluster(after.map(remoteDatabase), runtime);
    // With every node new, no Snowflake ID can be had for some minutes, and `check` says so.
    const closed = expect.objectContaining({ code: "workers-closed", sequence: "default" });
    expect(problems, `after write ${writes}`).toEqual(name.endsWith("no survivor") ? [closed] : []);
    await draw(after);
    expect(ledger.repeats()).toBe(0);
  }
  expect(writes).toBeGreaterThan(2);
}
