import { Process } from "./scheduler.js";

const SERVING = "describe readSequences reserveBlock takeWindow extendWindow witness merge adopt";
const COMMAND_TIMEOUT_MS = 4000;

/** The machine that a database is on. */
export class Host {
  up = true;
  /** Gone for good. */
  destroyed = false;
  /** Rises with each crash, which ends the sessions and their lock. */
  boots = 0;
  lockedBy = undefined;

  constructor(address, Node, { scheduler, random }) {
    this.address = address;
    this.process = new Process(scheduler, random);
    this.node = new Node(address, () => this.process.wallMs());
  }

  crash() {
    this.up = false;
    this.boots++;
    this.lockedBy = undefined;
  }
}

/** Carries statements between processes and hosts, late, halfway or not at all. */
export class Network {
  /** The share of messages that are lost, and of those that come seconds late. */
  lossRate = 0;
  /** Its links never fail. */
  anchor = undefined;
  /** By process, the hosts that it cannot reach. */
  #cuts = new Map();
  #scheduler;
  #random;

  constructor({ scheduler, random }) {
    this.#scheduler = scheduler;
    this.#random = random;
  }

  cut(process, hosts) {
    this.#cuts.set(process, hosts);
  }

  heal() {
    this.#cuts.clear();
    this.lossRate = 0;
  }

  /** A host as a server sees it. */
  endpoint(process, host) {
    return {
      address: host.address,
      node: this.#stub(SERVING, (work) => this.#call(process, host, work)),
    };
  }

  /** A host as a command sees it. `beforeStatement` may end or pause the command's process. */
  database(process, host, { sessions, beforeStatement }) {
    const connect = async () => {
      const { boots } = host;
      let open = true;
      const call = (work) =>
        new Promise((resolve, reject) => {
          beforeStatement();
          if (!process.alive) return;
          const cancel = process.after(COMMAND_TIMEOUT_MS, () => reject(new Error("timed out")));
          this.#call(process, host, (node) => {
            if (!open || host.boots !== boots) throw new Error("the connection was lost");
            return work(node);
          })
            .then(resolve, reject)
            .finally(cancel);
        });
      const session = {
        ...this.#stub(`${SERVING} migrate enroll setPhase`, call),
        tryLock: () => call(() => (host.lockedBy ??= session) === session),
        // A statement on its way may still arrive, but not once the lock has gone to another.
        close: () =>
          this.#scheduler.after(this.#random.between(0, 300), () => {
            open = false;
            if (host.lockedBy === session) host.lockedBy = undefined;
          }),
      };
      sessions.push(session);
      return session;
    };
    return { address: host.address, connect };
  }

  #stub(methods, call) {
    const entry = (method) => [method, (request) => call((node) => node[method](request))];
    return Object.fromEntries(methods.split(" ").map(entry));
  }

  #call(process, host, work) {
    return new Promise((resolve, reject) => {
      this.#carry(process, host, host.process, () => {
        let settle;
        try {
          if (!host.up) throw new Error("connection refused");
          const answer = work(host.node);
          settle = () => resolve(answer);
        } catch (error) {
          if (error instanceof TypeError) throw error;
          settle = () => reject(error);
        }
        this.#carry(process, host, process, settle);
      });
    });
  }

  #carry(process, host, receiver, deliver) {
    const random = this.#random;
    let delayMs = random.chance(0.9) ? random.between(1, 5) : random.between(5, 120);
    if (host !== this.anchor) {
      if (this.#cuts.get(process)?.includes(host) || random.chance(this.lossRate)) return;
      if (random.chance(this.lossRate)) delayMs = random.between(500, 8000);
    }
    receiver.after(delayMs, deliver);
  }
}
