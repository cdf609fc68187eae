// A log that cannot be written, on real processes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { programs, ROOT } from "../support/programs.js";
import { defer, freePort, until } from "../support/resources.js";
import { ADMIN_TOKEN, BIN, dbFlags, ENV } from "../support/ticketd.js";

function start(args, stderr) {
  const child = spawn(process.execPath, args, { env: ENV, stdio: ["ignore", "pipe", stderr] });
  const exited = once(child, "exit").then(([code, signal]) => code ?? signal);
  defer(() => child.kill("SIGKILL") && exited);
  return { child, exited };
}

describe.skipIf(!programs.postgres || process.platform !== "linux")("a server", () => {
  let fleet;
  beforeAll(async () => void (fleet = await Fleet.start({ nodes: 1, servers: 1 })));

  test.each(["its reader has left", "its disk is full"])(
    "serves on, and stops cleanly, with a log when %s",
    async (fault) => {
      const address = `127.0.0.1:${await freePort()}`;
      const full = openSync("/dev/full", "w");
      const args = [
        BIN,
        "serve",
        ...dbFlags(fleet.urls),
        "--listen",
        address,
        "--admin-token",
        ADMIN_TOKEN,
      ];
      const { child, exited } = start(args, fault.includes("disk") ? full : "pipe");
      closeSync(full);
      child.stderr?.destroy();
      const client = connect(address);
      await until(() => client.next("orders"), 90_000);
      // Each of these writes a line.
      child.kill("SIGHUP");
      await client.admin.advanceSequence("orders", 5000n);
      expect(await client.next("orders")).toBeGreaterThan(5000n);
      child.kill("SIGTERM");
      expect(await exited).toBe(0);
    },
  );

  test("in a host program outlives a log that throws", async () => {
    let lines = 0;
    const fail = () => {
      lines++;
      throw new Error("the disk is full");
    };
    const unreachable = `postgres://127.0.0.1:${await freePort()}/ids`;
    const log = { info: fail, warn: fail, error: fail };
    const server = await serve({ db: [...fleet.urls, unreachable], log });
    await until(() => lines > 0);
    expect(await connect(server).next("orders")).toBeTypeOf("bigint");
  });
});

describe("a log whose reader is stuck", () => {
  const flooding = (then) => [
    "--input-type=module",
    "--eval",
    `import { closeLog, openLog } from ${JSON.stringify(join(ROOT, "dist/server/system/log.js"))};
     const log = await openLog("info");
     for (let n = 0; n < 20_000; n++) log.info("x".repeat(1000));
     console.log("flooded");
     ${then}`,
  ];

  test("does not hold up the exit", async () => {
    const { exited } = start(flooding("closeLog();"), "pipe");
    expect(await exited).toBe(0);
  });

  test("holds a megabyte, and says how many lines it dropped once it is read again", async () => {
    const { child } = start(flooding(""), "pipe");
    // Reads nothing until the flood is over.
    child.stderr.pause();
    await once(child.stdout, "data");
    const lines = Buffer.concat(await child.stderr.toArray())
      .toString()
      .trim()
      .split("\n");
    const last = JSON.parse(lines.pop());
    expect(last).toMatchObject({ level: "warn", lines: 20_000 - lines.length });
    expect(lines.join("").length).toBeLessThan(1.1e6);
  });
});

test("Node's own warnings are JSON too", async () => {
  const program = `
    import { openLog } from ${JSON.stringify(join(ROOT, "dist/server/system/log.js"))};
    await openLog("info");
    process.emitWarning("pgpass support is deprecated", "DeprecationWarning");`;
  const { child } = start(["--input-type=module", "--eval", program], "pipe");
  expect(JSON.parse(Buffer.concat(await child.stderr.toArray()))).toMatchObject({
    level: "warn",
    msg: "pgpass support is deprecated",
  });
});
