import { createRequire } from "node:module";
import { join } from "node:path";
import { ROOT } from "../support/programs.js";
import { defer } from "../support/resources.js";
import { ADMIN_TOKEN, mustTicketd, ServerProcess, ticketd } from "../support/ticketd.js";

/** A compiled ticketd: a release, or this checkout. */
export class Build {
  constructor(root) {
    this.root = root;
    this.require = createRequire(join(root, "package.json"));
  }

  /** Under node_modules, which git, the linters and the compiler all leave alone. */
  static of({ commit }) {
    return new Build(join(ROOT, "node_modules/.cache/ticketd-releases", commit));
  }

  get manifest() {
    return this.require("./package.json");
  }

  get bin() {
    return join(this.root, this.manifest.bin.ticketd);
  }

  run(...args) {
    return ticketd(args, { bin: this.bin });
  }

  /** Throws unless the command exits 0, and gives its stdout. */
  mustRun(...args) {
    return mustTicketd(args, { bin: this.bin });
  }

  async json(...args) {
    return JSON.parse(await this.mustRun(...args, "--json"));
  }

  /** Takes `serve` or `dev`, and its flags. */
  startServer(...args) {
    return ServerProcess.start(args, { bin: this.bin });
  }

  /** This build's own client, which is closed with the test. */
  connect(...servers) {
    const { createClient } = this.require("ticketd/client");
    const client = createClient({
      servers: servers.map(({ address }) => address),
      token: ADMIN_TOKEN,
      timeoutMs: 30_000,
    });
    defer(() => client.close());
    return client;
  }
}

export const current = new Build(ROOT);
