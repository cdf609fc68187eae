import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { connect } from "../support/fleet.js";
import { programs } from "../support/programs.js";
import { tempDirectory, until } from "../support/resources.js";
import { ServerProcess, ticketd } from "../support/ticketd.js";

let dataDir;
const dev = (options) => ServerProcess.create(["dev", "--data-dir", dataDir], options);

// Every test below runs on a directory whose first start was killed.
beforeAll(async () => {
  dataDir = join(tempDirectory(), "data");
  const server = await dev();
  server.launch();
  await until(() => existsSync(join(dataDir, "ticketd-node.setup/global")), 90_000);
  await server.kill();
  await server.start();
  await connect(server).admin.createSequence({ name: "orders", autoIncrement: {} });
  expect(server.log).toContain(`ticketd next --count 3 --server ${server.address}`);
  expect(await server.stop("SIGINT")).toBe(0);
});

test("goes on above its old IDs after kill -9", async () => {
  const server = await (await dev()).start();
  const client = connect(server);
  const before = await client.nextBatch("orders", 5000);
  await server.restart();
  expect(await client.next("orders")).toBeGreaterThan(before.at(-1));
});

test("keeps a second process out, even while the first is paused", async () => {
  const first = await (await dev()).start();
  first.signal("SIGSTOP");
  const { code, stderr } = await ticketd(["dev", "--data-dir", dataDir, "--listen", "127.0.0.1:0"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("in use by another ticketd")]);
});

test("syncs a reservation to disk before it gives out an ID", async () => {
  const [spy, synced] = ["spy.mjs", "synced"].map((name) => join(dataDir, "..", name));
  writeFileSync(
    spy,
    `import fs from "node:fs";
     const { fsyncSync, openSync } = fs;
     const paths = [];
     fs.openSync = (path, ...rest) => { const fd = openSync(path, ...rest); paths[fd] = path; return fd; };
     fs.fsyncSync = (fd) => { fsyncSync(fd); fs.appendFileSync(${JSON.stringify(synced)}, paths[fd] + "\\n"); };
     (await import("node:module")).syncBuiltinESMExports();`,
  );
  const server = await (
    await dev({ env: { NODE_OPTIONS: `--import ${pathToFileURL(spy)}` } })
  ).start();
  writeFileSync(synced, "");
  await connect(server).next("orders");
  expect(readFileSync(synced, "utf8")).toMatch(/pg_wal\/[0-9A-F]{24}/);
});

test.skipIf(!programs.faketime)(
  "serves on when the clock that it shares with its node steps back",
  async () => {
    const server = await (await dev({ clock: 0 })).start();
    const client = connect(server);
    const before = await client.next();
    server.setClock(-3600);
    await client.admin.createSequence({ name: "later", snowflake: {} });
    expect(await client.next("later")).toBeGreaterThan(before);
  },
);
