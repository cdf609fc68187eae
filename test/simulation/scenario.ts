import { idsOf } from "../../client/common/blocks/block.js";
import { addNode } from "../../server/core/commands/add.js";
import { recoverNodes } from "../../server/core/commands/recover.js";
import { removeNodes } from "../../server/core/commands/remove.js";
import { resumeNodes } from "../../server/core/commands/resume.js";
import { Watcher } from "../../server/core/commands/watch.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { defineSnowflake } from "../../server/core/strategies/snowflake/definition.js";
import { seeded } from "../support/random.js";
import { Judge } from "./judge.js";
import { MemoryNode } from "./memory/node.js";
import { Host, Network } from "./network.js";
import { Operator } from "./operator.js";
import { Process, Scheduler } from "./scheduler.js";
import { SimServer } from "./sim-server.js";

/** Runs a story on a few nodes, with no faults but its own. */
export const scenario =
  (story, nodes = 2, Node = MemoryNode) =>
  () => {
    const scheduler = new Scheduler();
    const logs = [];
    const world = { scheduler, random: seeded(1), judge: new Judge(), logs, statements: [] };
    const failure = new Promise((_, reject) => (world.fail = reject));
    class CountingNode extends Node {}
    for (const method of ["reserveBlock", "takeWindow", "extendWindow", "readSequences", "merge"]) {
      CountingNode.prototype[method] = function (request) {
        world.statements.push(method);
        return Node.prototype[method].call(this, request);
      };
    }
    Object.assign(world, {
      Node,
      trace: (line) => logs.push(line),
      network: new Network(world),
      hosts: Array.from({ length: nodes }, (_, at) => new Host(`db${at + 1}`, CountingNode, world)),
      sleep: (ms) => scheduler.sleep(ms),
      start({ hosts = world.hosts, ...options } = {}) {
        const server = new SimServer(world, "server", hosts, {
          reserveAheadMs: 600_000,
          ...options,
        });
        const ids = async (name, count = 1) =>
          idsOf((await server.issuer.draw(name, count, {})).blocks);
        return Object.assign(server, { ids });
      },
      async create(name, options) {
        const { issuer, process } = world.start();
        const isSnowflake = options.bits ?? options.epochMs;
        const define = isSnowflake ? defineSnowflake : defineAutoIncrement;
        await issuer.catalog.create(define(name, options, scheduler.wallMs));
        process.alive = false;
      },
    });
    world.operator = new Operator(world);
    const told = world.operator.init(world.hosts).then(() => story(world));
    return scheduler.run(Promise.race([told, failure]));
  };

/** The node commands, as an operator who has every URL would run them. */
export function commandsOf(world) {
  const runtime = new Process(world.scheduler, world.random);
  const said = [];
  const context = { runtime, say: (line) => said.push(line) };
  const reach = (host) =>
    world.network.database(runtime, host, { sessions: [], beforeStatement() {} });
  return {
    said,
    watch(hosts) {
      const log = { info() {}, warn() {} };
      return new Watcher({
        runtime,
        log,
        databases: () => hosts.map(reach),
        flags: () => "",
      }).look();
    },
    resume: (offsets, hosts) => resumeNodes(offsets, hosts.map(reach), context),
    remove: (offset) =>
      removeNodes({ offsets: [offset], force: false }, world.hosts.map(reach), context),
    add: (host) => addNode(reach(host), world.hosts.map(reach), context),
    forceOut: (offset) =>
      removeNodes({ offsets: [offset], force: true }, world.hosts.map(reach), context),
    /** Each target is [offset, host]. */
    recover(targets, past = [], others = world.hosts.filter(({ up }) => up), keepClusterId = true) {
      world.hosts = [...others, ...targets.map(([, host]) => host)];
      const recovery = {
        targets: new Map(targets.map(([o, host]) => [o, reach(host)])),
        past: new Map(past),
        keepClusterId,
      };
      return recoverNodes(recovery, others.map(reach), context);
    },
  };
}

export const emptyHost = (world, address) => new Host(address, world.Node ?? MemoryNode, world);

/** A snapshot of a node, started on another machine. */
export function copyOf(world, { address, node }) {
  const copy = emptyHost(world, `${address}-copy`);
  copy.node.restore(node.backup());
  copy.node.identity = node.identity;
  return copy;
}

export function restart(host, backup) {
  if (backup) host.node.restore(backup);
  host.crash();
  host.up = true;
}

/** More than any reserve holds. */
export const drawFresh = (server) => server.draw("orders", 100_000);
