// `ticketd dev` on a real terminal, which `script` provides.
import { spawn, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { HAS_CURL } from "../support/http.js";
import { defer, mustRun, tempDirectory, until } from "../support/resources.js";
import { BIN, ENV } from "../support/ticketd.js";

const HAS_SCRIPT = spawnSync("script", ["--version"]).status === 0;

test.skipIf(!HAS_SCRIPT || !HAS_CURL)(
  "on a terminal, dev writes for people, prints a curl that works, and ends with the terminal",
  async () => {
    const directory = tempDirectory();
    // The shell outlives the terminal, as npm's does, and passes on no signal.
    const line =
      `trap '' HUP; "${process.execPath}" "${BIN}" dev --listen 0 & ` +
      "echo $! > pid; wait $!; echo $? > code";
    const terminal = spawn("script", ["-qfc", line, "/dev/null"], { cwd: directory, env: ENV });
    const read = (name) => readFileSync(join(directory, name), "utf8").trim();
    let [screen, code] = ["", undefined];
    terminal.stdout.on("data", (text) => (screen += text));
    defer(() => terminal.kill("SIGKILL"));
    const pid = Number(await until(() => read("pid")));
    defer(() => code ?? process.kill(pid, "SIGKILL"));

    const curl = await until(() => /(curl .*)\r\n/.exec(screen)?.[1], 90_000);
    expect(await mustRun("sh", ["-c", curl])).toMatch(/^\d+\n$/);
    process.kill(pid, "SIGHUP");
    await until(() => screen.includes("reloaded"));
    expect(screen).toMatch(/^\d\d:\d\d:\d\d listening \(address 127\.0\.0\.1:\d+, /m);
    expect(screen).not.toContain('"level"');

    // Ctrl-S stops the terminal's output, and must not stop the server at its next line.
    terminal.stdin.write("\x13");
    const create = curl.replace("/v1/next/default", "/ticketd.v1.AdminService/CreateSequence");
    for (const name of ["a", "b", "c"]) {
      const body = JSON.stringify({ sequence: { name, autoIncrement: {} } });
      const command = `${create} -H content-type:application/json -d '${body}'`;
      expect(await mustRun("sh", ["-c", command])).toContain('"created":true');
    }

    terminal.kill("SIGKILL");
    code = await until(() => read("code"));
    expect(code).toBe("0");
  },
);
