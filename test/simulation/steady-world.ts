// A cluster in virtual time whose network is steady, so that all that goes wrong is the test's doing.
import { idsOf } from "../../client/common/blocks/block.js";
import { checkCluster } from "../../server/core/commands/check.js";
import { initCluster } from "../../server/core/commands/init.js";
import { IssuerRegistry } from "../../server/core/issuer-registry.js";
import { OtherInstance } from "../../server/core/protocol/node.js";
import { seeded } from "../support/random.js";
import { MemoryNode } from "./memory/node.js";
import { Host } from "./network.js";
import { Process, Scheduler } from "./scheduler.js";

const READS = /^(describe|read|showReceipt|oldTransaction)/;

/** Runs `story` on a new cluster. */
export function steadily(story, { seed = 1, nodes = 3, Node = MemoryNode } = {}) {
  const world = new SteadyWorld(seed, nodes, Node);
  return world.scheduler.run(world.init().then(() => story(world)));
}

class SteadyWorld {
  scheduler = new Scheduler();
  /** Each way. */
  latencyMs = () => this.random.between(1, 3);
  logs = [];

  constructor(seed, nodes, Node) {
    this.random = seeded(seed);
    this.hosts = Array.from({ length: nodes }, (_, at) => new Host(`db${at + 1}`, Node, this));
  }

  sleep(ms) {
    return this.scheduler.sleep(ms);
  }

  init() {
    return initCluster(this.databases(), undefined, this.commandContext());
  }

  /** What `ticketd check` finds wrong with the sequences. */
  async check() {
    const { problems } = await checkCluster(this.databases(), this.commandContext().runtime);
    return problems.filter(({ severity }) => severity);
  }

  commandContext() {
    return { runtime: new Process(this.scheduler, this.random), say() {} };
  }

  databases(hosts = this.hosts) {
    return hosts.map((host) => {
      const own = { tryLock: async () => true, close() {} };
      return { address: host.address, connect: async () => this.#stub(host, undefined, own) };
    });
  }

  /** A server that has heard from its nodes. */
  async start({ skewMs = 0, hosts = this.hosts, ...options } = {}) {
    const process = new Process(this.scheduler, this.random);
    process.skewMs = skewMs;
    const write = (fields, message) => this.logs.push({ ...fields, message });
    const registry = new IssuerRegistry({
      runtime: process,
      log: { info: write, warn: write, error: write },
      reserveAheadMs: 600_000,
      maxWaiting: 10_000,
      datacenter: undefined,
      ...options,
    });
    const endpointOf = (host) => ({
      address: host.address,
      connect: async (expectation) => ({
        node: this.#stub(host, expectation()),
        release() {},
        giveUp() {},
      }),
    });
    await registry.cluster.setEndpoints(hosts.map(endpointOf));
    const ids = async (name, count = 1, waiter = {}) =>
      idsOf((await registry.draw(name, count, waiter)).blocks);
    return {
      registry,
      process,
      catalog: registry.catalog,
      ids,
      /** The ID, or the reason why there is none. */
      next: (name, waiter) =>
        ids(name, 1, waiter).then(
          ([id]) => id,
          (error) => error.reason,
        ),
      verdict: (name) => registry.sequences.get(name).status().verdict,
    };
  }

  /** `host.lockedSequence` names one whose rounds wait for a lock in vain. */
  #stub(host, expected, own = {}) {
    const call = (method) => async (request) => {
      const writes = !READS.test(method);
      await this.sleep(this.latencyMs());
      if (writes && host.writeDelayMs > 0) await this.sleep(host.writeDelayMs);
      if (!host.up) throw new Error("connection refused");
      if (writes && host.node.readOnly) throw new Error("read-only transaction");
      if (writes && host.writeError) throw new Error(host.writeError);
      if (method === "grantRound" && request.definition.name === host.lockedSequence) {
        await this.sleep(2000);
        throw new Error("lock timeout");
      }
      const answer = expected
        ? answerServer(host.node, method, request, expected)
        : host.node[method](request);
      await this.sleep(this.latencyMs());
      return answer;
    };
    return new Proxy(own, {
      get: (_, key) => own[key] ?? (key === "then" ? undefined : call(key)),
    });
  }
}

function answerServer(node, method, request, expected) {
  if (method === "describe") return node.describe(expected);
  if (method === "showReceipt")
    return node.describe({ ...expected, receipts: { [request.nodeId]: request } });
  if (expected.instance !== node.instance) throw new OtherInstance(node.instance);
  return node[method]({ ...request, receipts: expected.receipts });
}
