// The compiled product, run as its users run it.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BRIEF_WASM, FAKETIME, ROOT } from "./programs.js";
import { freePort, launch, mustRun, run, tempDirectory, until } from "./resources.js";

export const OWN_BIN = join(ROOT, "dist/server/cli/main.js");
/** `TEST_BIN` names another build, to see whether a test fails there. */
export const BIN = process.env.TEST_BIN ?? OWN_BIN;

export const ENV = Object.fromEntries(
  Object.entries(process.env).filter(([n]) => !/^TICKETD_/.test(n)),
);

export const dbFlags = (urls) => urls.flatMap((url) => ["--db", url]);

/** What servers on Postgres nodes take, and what commands and clients send, unless a test says otherwise. */
export const ADMIN_TOKEN = "7c1e5a90d3b84f62a1c9";

/** The variables of a command. One that is given tokens or callers of its own gets no other. */
function envOf(args, env = {}) {
  const hasOwn = [...args, ...Object.keys(env)].some((word) =>
    /^(--|TICKETD_)(admin.)?(token|callers)/i.test(word),
  );
  // Node would read the machine's certificates at each start, for a tenth of a command's time.
  const common = { ...ENV, NODE_EXTRA_CA_CERTS: undefined };
  if (hasOwn || ["dev", "proxy"].includes(args[0])) return { ...common, ...env };
  const name = args[0] === "serve" ? "TICKETD_ADMIN_TOKEN" : "TICKETD_TOKEN";
  return { ...common, [name]: ADMIN_TOKEN, ...env };
}

/** As `env`, for a command or a server with no token at all. */
export const NO_TOKEN = { TICKETD_TOKEN: undefined };

export function ticketd(args, { env, bin = BIN, ...options } = {}) {
  return run(process.execPath, [bin, ...args], { ...options, env: envOf(args, env) });
}

export const mustTicketd = (args, { bin = BIN } = {}) =>
  mustRun(process.execPath, [bin, ...args], { env: envOf(args) });

/** `ticketd serve` or `ticketd dev`, on ports that it keeps across restarts. */
export class ServerProcess {
  #clockFile;

  /** With `clock`, its wall clock can be stepped, and starts that many seconds off. */
  static async create(args, { env, clock, bin = BIN } = {}) {
    const server = new ServerProcess();
    server.address = `127.0.0.1:${await freePort()}`;
    server.httpAddress = `127.0.0.1:${await freePort()}`;
    server.args = [...args, "--listen", server.address, "--http-listen", server.httpAddress];
    server.bin = bin;
    server.env = envOf(args, env);
    if (clock !== undefined) {
      server.#clockFile = join(tempDirectory(), "clock");
      server.setClock(clock);
      Object.assign(server.env, {
        ...FAKETIME,
        FAKETIME_TIMESTAMP_FILE: server.#clockFile,
        FAKETIME_NO_CACHE: "1",
      });
    }
    return server;
  }

  static async start(args, options) {
    return (await ServerProcess.create(args, options)).start();
  }

  launch() {
    const flags = process.env.VITEST && this.args[0] === "dev" ? [BRIEF_WASM] : [];
    const args = [...flags, this.bin, ...this.args];
    return (this.running = launch(process.execPath, args, { env: this.env }));
  }

  async start() {
    const running = this.launch();
    await until(() => !running.alive || running.stderr.includes('"msg":"listening"'), 90_000);
    if (!running.alive) throw new Error(`the server did not start:\n${running.stderr}`);
    return this;
  }

  get log() {
    return this.running.stderr;
  }

  signal(name) {
    this.running.child.kill(name);
  }

  /** Resolves to the exit code. */
  stop(signal = "SIGTERM") {
    this.signal(signal);
    return this.running.exited;
  }

  kill() {
    return this.stop("SIGKILL");
  }

  async restart() {
    await this.kill();
    return this.start();
  }

  /** Sends SIGHUP, and waits for the outcome in the log. */
  async reload() {
    const { length } = this.log;
    this.signal("SIGHUP");
    await until(() => this.log.includes("reloaded", length));
  }

  setClock(offsetSeconds) {
    writeFileSync(`${this.#clockFile}.new`, `${offsetSeconds < 0 ? "" : "+"}${offsetSeconds}\n`);
    renameSync(`${this.#clockFile}.new`, this.#clockFile);
  }

  http(path) {
    return fetch(`http://${this.httpAddress}${path}`);
  }

  /** The sum of the series that start so, and have this label. */
  async metric(prefix, label = "") {
    const lines = (await (await this.http("/metrics")).text()).split("\n");
    const matching = lines.filter((line) => line.startsWith(prefix) && line.includes(label));
    return matching.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }

  /** Linux only. `VmHWM` is the peak. */
  memoryMb(field = "VmRSS") {
    const status = readFileSync(`/proc/${this.running.child.pid}/status`, "utf8");
    return (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) * 1024) / 1e6;
  }
}
