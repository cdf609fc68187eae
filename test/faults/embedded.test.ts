import { cpSync, existsSync, renameSync, rmSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { connect } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { programs, ROOT } from "../support/programs.js";
import { mustRun, run, tempDirectory, until } from "../support/resources.js";
import { ServerProcess, ticketd } from "../support/ticketd.js";

let dataDir;
const dev = (options) => ServerProcess.create(["dev", "--data-dir", dataDir], options);

/** The variables that make Node run `source` before the program. */
function preloading(source) {
  const file = join(tempDirectory(), "preload.mjs");
  writeFileSync(file, `${source}; (await import("node:module")).syncBuiltinESMExports();`);
  return { NODE_OPTIONS: `--import ${pathToFileURL(file)}` };
}

/** Defines `opened`: the path and flags of each descriptor. */
const TRACK_FILES = `
  import fs from "node:fs";
  const { fsyncSync, openSync, writeSync } = fs;
  const opened = [];
  fs.openSync = (path, flags, mode) => {
    const fd = openSync(path, flags, mode);
    opened[fd] = { path: String(path), flags };
    return fd;
  };`;

/** What Windows refuses. */
const WINDOWS_RULES = `${TRACK_FILES}
  const track = fs.openSync;
  fs.openSync = (path, flags, mode) => {
    if (/ticketd.lock$/.test(path) && flags === "a") throw new Error("this file cannot be locked");
    return track(path, flags, mode);
  };
  fs.fsyncSync = (fd) => {
    const { flags } = opened[fd];
    const readOnly = typeof flags === "string" ? flags === "r" : (flags & 3) === 0;
    if (readOnly && fs.fstatSync(fd).isFile()) throw new Error("this handle cannot be synced");
    fsyncSync(fd);
  }`;

const NO_ADDONS = `process.dlopen = () => { throw new Error("no build for this platform"); }`;

// Every test below runs on a directory whose first start was killed.
beforeAll(async () => {
  dataDir = join(tempDirectory(), "data");
  const server = await dev({ env: preloading(WINDOWS_RULES) });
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

describe("a directory", () => {
  const refusal = /copied or put back.*--copied resume.*--copied recover/;
  const copyOf = (from, to = join(tempDirectory(), "copy")) => {
    cpSync(from, to, { recursive: true, preserveTimestamps: true });
    return to;
  };
  const oneId = async (options) => {
    const server = await serve(options);
    return connect(server)
      .next("orders")
      .finally(() => server.close());
  };

  test("that was copied asks what it is, and goes on with no jump if it was moved", async () => {
    const before = await oneId({ dataDir });
    const copy = copyOf(dataDir);
    expect(await ticketd(["dev", "--data-dir", copy, "--listen", "0"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(refusal),
    });
    const resumed = await oneId({ dataDir: copy, copied: "resume" });
    expect([resumed > before, resumed < before + 10n ** 6n]).toEqual([true, true]);
    // It asks once, and a new name is no copy.
    renameSync(copy, `${copy}2`);
    expect(await oneId({ dataDir: `${copy}2` })).toBeGreaterThan(resumed);
  });

  test("knows a backup that was taken as it ran and written over it, and recovers", async () => {
    const own = copyOf(dataDir);
    const server = await ServerProcess.start(["dev", "--data-dir", own, "--copied", "resume"]);
    server.signal("SIGSTOP");
    const backup = copyOf(own);
    await sleep(1100);
    server.signal("SIGCONT");
    const highest = await connect(server).next("orders");
    await server.kill();
    await mustRun("cp", ["-a", `${backup}/.`, own]);
    await expect(serve({ dataDir: own })).rejects.toThrow(refusal);
    expect(await oneId({ dataDir: own, copied: "recover" })).toBeGreaterThan(highest);

    // The backup may have lacked a sequence, which must not start again unnoticed.
    const { address } = await serve({ dataDir: own });
    const cli = (line) => ticketd(["sequence", ...line.split(" "), "--server", address]);
    expect((await cli("create lost --strategy ordered")).stderr).toMatch(/--past/);
    expect((await cli("create lost --strategy ordered --past 50")).code).toBe(0);
    expect((await cli("allow-new")).stderr).toBe("New names are allowed.\n");
    expect((await cli("allow-new")).stderr).toBe("New names were not held.\n");
    expect((await cli("create fresh --strategy ordered")).code).toBe(0);
  });

  test("of an earlier release, which has no record of its origin, opens as it is", async () => {
    const old = copyOf(dataDir);
    rmSync(join(old, "ticketd-node/ticketd-origin"));
    expect(await oneId({ dataDir: old })).toBeTypeOf("bigint");
    await expect(serve({ dataDir: copyOf(old) })).rejects.toThrow(refusal);
  });
});

test("syncs a reservation to disk before it gives out an ID", async () => {
  const synced = join(tempDirectory(), "synced");
  const env = preloading(`${TRACK_FILES}
    fs.fsyncSync = (fd) => {
      fsyncSync(fd);
      fs.appendFileSync(${JSON.stringify(synced)}, opened[fd].path + "\\n");
    }`);
  const server = await (await dev({ env })).start();
  writeFileSync(synced, "");
  await connect(server).next("orders");
  expect(readFileSync(synced, "utf8")).toMatch(/pg_wal\/[0-9A-F]{24}/);
});

test.each([
  ["writeSync", "ENOSPC", /could not write to log file.*No space left/],
  ["fsyncSync", "EIO", /could not fsync file.*I\/O error/],
])("exits with the cause when %s of its log gives %s", async (call, code, cause) => {
  const broken = join(tempDirectory(), "broken");
  const env = preloading(`${TRACK_FILES}
    fs.${call} = (fd, ...rest) => {
      if (/pg_wal/.test(opened[fd]?.path) && fs.existsSync(${JSON.stringify(broken)})) {
        throw Object.assign(new Error("${code}"), { code: "${code}" });
      }
      return ${call}(fd, ...rest);
    }`);
  const server = await (await dev({ env })).start();
  writeFileSync(broken, "");
  await expect(connect(server, { timeoutMs: 1000 }).next("orders")).rejects.toThrow();
  expect([await server.running.exited, server.log]).toEqual([1, expect.stringMatching(cause)]);
});

test("needs no native addon in memory, and says that a directory does", async () => {
  const env = preloading(NO_ADDONS);
  const program = `
    import { createClient } from "ticketd/client";
    import { startServer } from "ticketd/server";
    const server = await startServer({ inMemory: true, listen: 0 });
    const client = createClient({ servers: [server.address] });
    console.log(String(await client.next()));
    await client.close();
    await server.close();`;
  const flags = ["--input-type=module", "-e", program];
  expect(await run(process.execPath, flags, { env, cwd: ROOT })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^\d+\n$/),
  });
  expect(await ticketd(["dev", "--data-dir", dataDir, "--listen", "0"], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: .*fs-native-extensions.*ticketd serve/m),
  });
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
