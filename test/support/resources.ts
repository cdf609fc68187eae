// Processes, directories and ports, each released when its test or script ends.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const deferred = [];

export const defer = (release) => void deferred.push(release);
export const deferredCount = () => deferred.length;

export async function cleanUp(kept = 0) {
  while (deferred.length > kept) await deferred.pop()();
}

/** Runs a script, cleans up however it ends, and exits 1 unless it returns true. */
export async function runScript(main) {
  let stopping;
  const stop = (code) => (stopping ??= cleanUp().finally(() => process.exit(code)));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stop(130));
  const fail = (error) => {
    if (!stopping) console.error(error.code?.startsWith?.("ERR_PARSE") ? error.message : error);
    return stop(1);
  };
  process.on("uncaughtException", fail);
  await main().then((passed) => stop(passed ? 0 : 1), fail);
}

export function tempDirectory(parent = tmpdir()) {
  const directory = mkdtempSync(join(parent, "ticketd-"));
  defer(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

// Below the kernel's own range, and apart for each test worker, so that a port stays free while its
// process is down.
const PORTS = 3000;
const firstPort = 11_000 + PORTS * (Number(process.env.VITEST_POOL_ID ?? 0) % 7);
let portTurn = Math.floor(Math.random() * PORTS);

export async function freePort() {
  for (;;) {
    const port = firstPort + (portTurn++ % PORTS);
    const server = createServer().listen(port, "127.0.0.1");
    if (await once(server, "listening").catch(() => false)) {
      await once(server.close(), "close");
      return port;
    }
  }
}

/** Starts a process. `exited` resolves to its exit code or signal, once its output is complete. */
export function launch(command, args, { input, ...options } = {}) {
  const child = spawn(command, args, options);
  const running = { child, stdout: "", stderr: "", alive: true };
  child.stdout.setEncoding("utf8").on("data", (text) => (running.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (running.stderr += text));
  child.stdin.on("error", () => {}).end(input);
  running.exited = once(child, "close")
    .then(([code, signal]) => code ?? signal)
    .finally(() => (running.alive = false));
  defer(async () => {
    // Not `exited`: its own children may keep the output open.
    if (child.kill("SIGKILL")) await once(child, "exit");
    running.alive = false;
  });
  return running;
}

/** Starts one of the TypeScript files under test/ as a process. */
export const launchScript = (file, args) =>
  launch(process.execPath, ["--import", "tsx", file, ...args], { cwd: import.meta.dirname });

export async function run(command, args, options) {
  const running = launch(command, args, options);
  const code = await running.exited;
  return { code, stdout: running.stdout, stderr: running.stderr };
}

export async function mustRun(command, args, options) {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} ${args.join(" ")} gave ${code}:\n${stdout}${stderr}`);
  return stdout;
}

/** Polls until `probe` gives something truthy without throwing, and returns that. */
export async function until(probe, timeoutMs = 30_000) {
  const deadlineMs = performance.now() + timeoutMs;
  for (let cause; ; await sleep(20)) {
    try {
      const result = await probe();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadlineMs) throw new Error(`timed out: ${probe}`, { cause });
  }
}
