import assert from "node:assert/strict";
import { lastOf } from "../../client/common/blocks/block.js";
import { TicketdError } from "../../client/common/errors.js";
import { STOP_CHECK_MS, STOP_MS } from "../../client/common/stop-detector.js";
import { IssuerRegistry } from "../../server/core/issuer-registry.js";
import { larger } from "../../server/core/protocol/records.js";
import { Repeat } from "./judge.js";
import { Process } from "./scheduler.js";

const CALLER = { cancelled: false };

/** One life of a server: the real core, on a simulated process. */
export class SimServer {
  #world;
  #endpoints = new Map();
  #floorsAtStart;
  /** Of the first membership that it followed. */
  #firstVersion;
  #lastIds = new Map();
  #drawing = new Set();
  #imaged = [];

  constructor(world, name, hosts, { skewMs = 0, reserveAheadMs }) {
    this.#world = world;
    this.name = name;
    this.#floorsAtStart = world.judge.floors("orders");
    this.process = new Process(world.scheduler, world.random);
    this.process.skewMs = skewMs;
    const write = (fields, message) => {
      world.trace(`${name}: ${message}`);
      this.#firstVersion ??= fields.version;
      if (fields.reason === "INTERNAL") world.fail(new Error(message));
    };
    this.issuer = new IssuerRegistry({
      runtime: this.process,
      log: { info: write, warn: write, error: write },
      reserveAheadMs,
      maxWaiting: 100,
      datacenter: undefined,
    });
    this.setHosts(hosts);
  }

  setHosts(hosts) {
    const { network, fail } = this.#world;
    if (this.process.paused) return void this.process.after(0, () => this.setHosts(hosts));
    this.process.hosts = hosts;
    for (const host of hosts) {
      if (!this.#endpoints.has(host))
        this.#endpoints.set(host, network.endpoint(this.process, host));
    }
    this.issuer.cluster.setEndpoints(hosts.map((host) => this.#endpoints.get(host))).catch(fail);
  }

  /** Stops it for long, and takes all that it was granted to be given out by another image of it. */
  restoreImage(durationMs, isSuspended) {
    if (this.process.paused) return;
    this.#imaged = this.#world.network.grantsTo(this.process);
    const { process } = this;
    const lastRead = process.skewsWithin(STOP_CHECK_MS);
    process[isSuspended ? "suspend" : "pause"](durationMs);
    process.after(0, () => {
      // A wall clock that was set back since it was last read hides a suspension. That reading may
      // be older than the suspension by the time between two checks.
      const hides = (skewMs) => {
        const jumpMs = durationMs + process.skewMs - skewMs;
        return jumpMs <= STOP_MS && jumpMs + STOP_CHECK_MS >= -STOP_MS;
      };
      if (isSuspended && lastRead.some(hides)) this.#imaged = [];
    });
  }

  #checkNotImaged({ name, bits, epochMs, tickMs = 1, counterFirst }, { first: id }) {
    const holds = ({ request, answer }) => {
      if (!bits)
        return (
          id >= answer.first &&
          id <= answer.receipt.mark &&
          (id - answer.first) % BigInt(request.membership.step) === 0n
        );
      const worker = Number(
        (counterFirst ? id : id >> BigInt(bits.counter)) % 2n ** BigInt(bits.worker),
      );
      const timeMs = epochMs + tickMs * Number(id >> BigInt(bits.worker + bits.counter));
      return (
        worker === answer.worker &&
        timeMs >= (request.startMs ?? request.heldEndMs + 1) &&
        timeMs <= request.endMs
      );
    };
    const own = (grant) => grant.request.definition.name === name && holds(grant);
    // A range that was never used may be granted anew, by a node that has forgotten it or by its heir.
    const grants = this.#imaged.some(own)
      ? this.#world.network.grantsTo(this.process).filter(own)
      : [];
    if (grants.length > 0 && grants.every((grant) => this.#imaged.includes(grant)))
      throw new Repeat(`"${name}" gave ${id} twice, from two images of ${this.name}`);
  }

  /** Resolves to the error that a caller would get, if any. Any other kind ends the run. */
  async attempt(work) {
    try {
      await work(this.issuer);
    } catch (error) {
      if (!(error instanceof TicketdError)) this.#world.fail(error);
      return error;
    }
  }

  /** One caller a sequence, so that the order of its answers is the order of the draws. */
  async draw(name, count) {
    if (this.process.paused || this.#drawing.has(name)) return { message: "still waiting" };
    this.#drawing.add(name);
    const error = await this.attempt(async (issuer) => {
      const { judge, scheduler } = this.#world;
      const calledMs = scheduler.wallMs;
      const [earlierCalls, floorsAtCall] = [judge.highest(name), judge.floors(name)];
      const { blocks, ordered } = await issuer.draw(name, count, CALLER);
      const definition = issuer.sequences.get(name).sequence.created;
      // A server that reaches only nodes which were forced out cannot hear of an advance.
      const floor = (ordered ? floorsAtCall : name === "orders" ? this.#floorsAtStart : [])
        .filter(({ version }) => version <= this.#firstVersion)
        .reduce((highest, { past }) => larger(highest, past), 0n);
      this.#checkNotImaged(definition, blocks[0]);
      judge.drawn(definition, count, blocks, {
        last: this.#lastIds.get(name) ?? 0n,
        floor,
        earlierCalls,
      });
      this.#lastIds.set(name, lastOf(blocks.at(-1)));
      if (definition.strategy !== "snowflake") return;
      const { epochMs, bits, tickMs = 1 } = definition;
      const timeMs =
        epochMs + tickMs * Number(blocks.at(-1).first >> BigInt(bits.worker + bits.counter));
      assert(timeMs <= issuer.cluster.time.nowMs() + 1000, "an ID's time leads by over a second");
      assert(
        timeMs + tickMs > calledMs - this.process.mostBehindMs,
        "an ID's time is further behind than its server's clock ever was",
      );
    });
    this.#drawing.delete(name);
    return error;
  }
}
