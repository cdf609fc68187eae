// The suite's side of the protocol in README.md.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { createInterface } from "node:readline";
import { at, BARE_ENV, BRIEF_JVM, built, java, python, typescript } from "../languages/built.js";
import { defer } from "../support/resources.js";

const COMMANDS = {
  TypeScript: typescript("test/conformance/drivers/driver.ts"),
  Python: python("test/conformance/drivers/driver.py"),
  asyncio: [...python("test/conformance/drivers/driver.py"), "--asyncio"],
  // Built with the race detector, which ends it at the first race.
  Go: [built("go-driver")],
  Java: java("Driver", BRIEF_JVM),
};

export const CLIENTS = process.env.CLIENTS?.split(",") ?? Object.keys(COMMANDS);

/** One language's client, in a process of its own. */
export class Driver {
  #child;
  #stderr = "";
  #waiting = new Map();
  #tags = 0;
  #ended;

  constructor(name, env) {
    const [command, ...args] = COMMANDS[name];
    this.name = name;
    /** Fit for a sequence's name. */
    this.slug = name.toLowerCase();
    const all = { ...BARE_ENV, GORACE: "halt_on_error=1", ...env };
    const child = (this.#child = spawn(command, args, { env: all, cwd: at(".") }));
    child.stderr.on("data", (text) => (this.#stderr += text));
    child.stdin.on("error", () => {});
    createInterface(child.stdout).on("line", (line) => {
      const { tag, ...reply } = JSON.parse(line);
      this.#waiting.get(tag)(reply);
      this.#waiting.delete(tag);
    });
    this.#ended = once(child, "close").then(() => {
      const error = { message: `the driver has ended:\n${this.#stderr}` };
      for (const resolve of this.#waiting.values()) resolve({ error });
      this.#ask = () => ({ error });
    });
    defer(() => child.kill("SIGKILL") && this.#ended);
  }

  /** Rejects with the client's error, which has its `reason`. */
  async call(call, fields) {
    const { value, error } = await this.#ask({ call, ...fields });
    if (error) throw Object.assign(new Error(`${error.reason}: ${error.message}`), error);
    return value;
  }

  /** Closes the client before it. Servers are addresses, or things that have one. */
  async open(servers, options) {
    await this.call("close");
    const addresses = [servers].flat().map((server) => server.address ?? server);
    await this.call("open", { options: { servers: addresses, ...options } });
  }

  next = (sequence, count = 1) => this.#ids("next", sequence, count);
  prefetch = (sequence, count = 1) => this.#ids("prefetch", sequence, count);
  nextBatch = (sequence, count) => this.#ids("nextBatch", sequence, count);
  assign = (sequence, key, fields) => this.call("assign", { sequence, key, ...fields });
  assignBatch = (sequence, documents) => this.call("assignBatch", { sequence, documents });

  get stderr() {
    return this.#stderr;
  }

  signal(name) {
    this.#child.kill(name);
  }

  /** How many TCP sockets it has open. Linux only. */
  sockets() {
    const folder = `/proc/${this.#child.pid}`;
    const table = ["tcp", "tcp6"].map((file) => readFileSync(`${folder}/net/${file}`, "utf8"));
    const inodes = table
      .flatMap((text) => text.split("\n"))
      .map((row) => row.trim().split(/\s+/)[9]);
    const links = readdirSync(`${folder}/fd`).map((fd) => readlinkSync(`${folder}/fd/${fd}`));
    return inodes.filter((inode) => links.includes(`socket:[${inode}]`)).length;
  }

  #ask = (command) => {
    const tag = ++this.#tags;
    this.#child.stdin.write(`${JSON.stringify({ tag, ...command })}\n`);
    return new Promise((resolve) => this.#waiting.set(tag, resolve));
  };

  async #ids(call, sequence, count) {
    return (await this.call(call, { sequence, count })).map(BigInt);
  }
}

/** Every client. */
export class Drivers {
  constructor(env) {
    this.all = CLIENTS.map((name) => new Driver(name, env));
  }

  /** Runs a scenario for all of them at once. Its failure names each client that failed. */
  async each(scenario) {
    const outcomes = await Promise.allSettled(this.all.map(async (driver) => scenario(driver)));
    const failures = outcomes.flatMap(({ reason }, at) => {
      if (reason) reason.message = `${this.all[at].name}: ${reason.message}`;
      return reason ?? [];
    });
    if (failures.length > 0) throw new AggregateError(failures);
    return outcomes.map(({ value }) => value);
  }

  open(servers, options) {
    return this.each((driver) => driver.open(servers, options));
  }
}

/** The error of a call that must fail. */
export const failureOf = (call) =>
  call.then(
    (value) => Promise.reject(new Error(`the call gave ${JSON.stringify(String(value))}`)),
    (error) => error,
  );

export const reasonOf = async (call) => {
  const { reason, message } = await failureOf(call);
  return reason ?? message;
};
