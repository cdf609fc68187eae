import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "../support/programs.js";
import { defer } from "../support/resources.js";

const at = (path) => join(ROOT, path);

/** How to start each example, once build.sh has built it. */
export const EXAMPLES = {
  Go: [at("examples/go/ticketd-example")],
  Python: [at("node_modules/.cache/ticketd-python/bin/python"), at("examples/python/main.py")],
  Java: ["java", "-jar", at("examples/java/target/example.jar")],
};

/** A running example, which answers each line of its stdin with a line. */
export class Example {
  #child;
  #lines;
  #stderr = "";

  constructor(language, target, env = {}) {
    const [command, ...args] = EXAMPLES[language];
    // Nothing else is passed on: gRPC would send its calls to the host in a variable like https_proxy.
    const child = spawn(command, [...args, target], { env: { PATH: process.env.PATH, ...env } });
    this.#child = child;
    this.#lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    child.stderr.on("data", (text) => (this.#stderr += text));
    child.on("error", (error) => (this.#stderr += error.message));
    child.stdin.on("error", () => {});
    defer(() => child.kill("SIGKILL") && once(child, "exit"));
  }

  /** The ID as a bigint, or the line that says why the call failed. */
  async next(sequence) {
    this.#child.stdin.write(`${sequence}\n`);
    const { value, done } = await this.#lines.next();
    if (done) throw new Error(`the example has ended:\n${this.#stderr}`);
    return /^\d+$/.test(value) ? BigInt(value) : value;
  }

  /** Ends its input, and resolves to its exit code. */
  async end() {
    this.#child.stdin.end();
    return (await once(this.#child, "exit"))[0];
  }
}
