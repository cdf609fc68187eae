import { OtherInstance } from "../../server/core/protocol/node.js";
import { Process } from "./scheduler.js";

const isRead = (method) => /^(read|describe|show|canRead|lockHolder|oldTrans|tryLock)/.test(method);
const GRANTING = new Set(["reserveBlock", "takeWindow", "extendWindow", "grantRound", "promise"]);
const COMMAND_TIMEOUT_MS = 4000;
/** A server gives up on a statement after a second, and its pool closes the connection ten later. */
const CLOSED_AFTER_MS = 11_000;
/** A read that takes longer may be given up, and a server takes some seconds to get over that. */
const LATE_MS = 900;
const LATELY_MS = 3500;

/** The machine that a database is on. */
export class Host {
  up = true;
  /** Gone for good. */
  destroyed = false;
  /** Rises with each crash, which ends the sessions and their lock. */
  boots = 0;
  lockedBy = undefined;
  /** While it answers reads, its writes may fail with this, or take this long. */
  writeError = undefined;
  writeDelayMs = 0;
  /** When it last took a write. */
  wroteMs = -Infinity;
  /** It has lost commits that no peer is known to have, so it must not be resumed. */
  lostCommits = false;
  /** A statement has reached it from a server to which it acknowledged more than it holds. */
  shownReceipt = false;
  /** Only such statements reach it. */
  quarantined = false;
  /** Once it is leaving, no new membership reaches it. */
  missesDismissal = false;

  constructor(address, Node, { scheduler, random }) {
    this.address = address;
    this.process = new Process(scheduler, random);
    this.node = new Node(address, () => this.process.wallMs());
  }

  crash() {
    this.up = false;
    this.node.instance = `${this.address}#${++this.boots}`;
    this.node.startedMs = this.process.wallMs();
    this.lockedBy = undefined;
  }

  cure() {
    this.node.readOnly = false;
    this.writeError = undefined;
    this.writeDelayMs = 0;
  }
}

/** Carries statements between processes and hosts, late, halfway or not at all. */
export class Network {
  /** The share of messages that are lost, and of those that come seconds late. */
  lossRate = 0;
  /** The share of pages that a levelling pass does not get, as if it had many sequences to go through. */
  passDelay = 0;
  /** Its links never fail. */
  anchor = undefined;
  /** By process, the hosts that it cannot reach. */
  #cuts = new Map();
  #scheduler;
  #random;

  /** By process and host, how their statements have fared. */
  #links = new WeakMap();
  #grants = [];
  #unheard = new Set();
  #excuses;

  constructor({ scheduler, random, excuses }) {
    this.#scheduler = scheduler;
    this.#random = random;
    this.#excuses = excuses;
  }

  linkOf(process, host) {
    if (!this.#links.has(process)) this.#links.set(process, new Map());
    const links = this.#links.get(process);
    if (!links.has(host))
      links.set(host, { answeredMs: -Infinity, troubledMs: -Infinity, sentMs: new Set() });
    return links.get(host);
  }

  /** Whether the host has lately answered this process. */
  hasHeard(process, host) {
    return this.linkOf(process, host).answeredMs > this.#scheduler.nowMs - LATELY_MS;
  }

  /** Whether it has lately answered every read of this process, and in good time. */
  reaches(process, host) {
    const { nowMs } = this.#scheduler;
    const { troubledMs, sentMs } = this.linkOf(process, host);
    const isPrompt = [...sentMs].every(({ atMs }) => atMs > nowMs - LATE_MS);
    return (
      this.hasHeard(process, host) &&
      troubledMs < nowMs - LATELY_MS &&
      isPrompt &&
      process.hosts.includes(host)
    );
  }

  /** Whether the host can record what another node grants, or could until a moment ago. */
  records({ node, writeError, writeDelayMs, wroteMs }) {
    const isWell = !node.isFenced() && !node.readOnly && !writeError && writeDelayMs <= LATE_MS;
    return isWell || wroteMs > this.#scheduler.nowMs - 2 * LATELY_MS;
  }

  /** Whether this mark is of a grant whose answer never arrived, or only after its server gave up. */
  isUnheard(name, { slot, mark }) {
    return [...this.#unheard].some(
      (of) => of.sequence === name && of.slot === slot && of.mark === mark,
    );
  }

  /** The blocks and windows that nodes have granted to a process, heard or not. */
  grantsTo(process) {
    return this.#grants.filter((grant) => grant.process === process);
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
    let acknowledged;
    const connect = async (expectation) => {
      const caller = { gaveUp: false };
      const get = (_, method) => (request) => run(method, request, expectation(), caller);
      return { release() {}, giveUp: () => (caller.gaveUp = true), node: new Proxy({}, { get }) };
    };
    const run = async (method, request, expected, caller) => {
      const held = acknowledged;
      const answer = await this.#watch(process, host, method, (node) => {
        if (host.quarantined) this.#admitOnlyProof(host, held, expected);
        if (method === "describe") return node.describe(expected);
        if (method === "showReceipt")
          return node.describe({ ...expected, receipts: { [request.nodeId]: request } });
        if (!node.runsStatementFor(expected.instance)) throw new OtherInstance(node.instance);
        if (method === "readForLevelling" && this.passDelay && this.#random.chance(this.passDelay))
          return { refused: "unfit" };
        if (GRANTING.has(method)) this.#excuses?.granting(host);
        const answer = node[method]({ ...request, receipts: expected.receipts });
        if (!answer.receipt || !/Block|Window/.test(method)) return answer;
        this.#unheard.add(answer.receipt);
        this.#grants.push({ process, host, row: node.row, request, answer });
        if (method !== "reserveBlock") this.#excuses?.granted(host, request, answer);
        return answer;
      });
      acknowledged = answer.receipt ?? acknowledged;
      if (!caller.gaveUp) this.#unheard.delete(answer.receipt);
      return answer;
    };
    return { address: host.address, connect };
  }

  /** A host as a command sees it. `beforeStatement` may end or pause the command's process. */
  database(process, host, { sessions, beforeStatement }) {
    const connect = async () => {
      const { boots } = host;
      let open = true;
      const call = (method, work) =>
        new Promise((resolve, reject) => {
          beforeStatement();
          if (!process.alive) return;
          const cancel = process.after(COMMAND_TIMEOUT_MS, () => reject(new Error("timed out")));
          this.#call(process, host, method, (node) => {
            if (!open || host.boots !== boots) throw new Error("the connection was lost");
            return work(node);
          })
            .then(resolve, reject)
            .finally(cancel);
        });
      const own = {
        then: undefined,
        tryLock: () => call("tryLock", () => (host.lockedBy ??= session) === session),
        // A statement on its way may still arrive, but not once the lock has gone to another.
        close: () =>
          this.#scheduler.after(this.#random.between(0, 300), () => {
            open = false;
            if (host.lockedBy === session) host.lockedBy = undefined;
          }),
      };
      const get = (_, method) =>
        method in own ? own[method] : (request) => call(method, (node) => node[method](request));
      const session = new Proxy({}, { get });
      sessions.push(session);
      return session;
    };
    return { address: host.address, connect };
  }

  /** Goes by what the network saw acknowledged, so that a server which sends no receipt is found out. */
  #admitOnlyProof(host, receipt, expected) {
    const { node } = host;
    const proves =
      receipt?.nodeId === node.row?.nodeId &&
      receipt &&
      node.markOf(receipt.sequence, receipt.slot) < receipt.mark;
    if (!proves) throw new Error("connection refused");
    host.shownReceipt ||= !node.readOnly && expected.instance === node.instance;
  }

  /** As `#call`, and keeps the link's record. */
  #watch(process, host, method, work) {
    const call = this.#call(process, host, method, work);
    if (!isRead(method)) return call;
    const link = this.linkOf(process, host);
    const sent = { atMs: this.#scheduler.nowMs };
    link.sentMs.add(sent);
    const settle = (answered) => {
      const { nowMs } = this.#scheduler;
      link.sentMs.delete(sent);
      if (answered) link.answeredMs = nowMs;
      if (!answered || nowMs > sent.atMs + LATE_MS) link.troubledMs = nowMs;
    };
    call.then(
      () => settle(true),
      () => settle(false),
    );
    return call;
  }

  #call(process, host, method, work) {
    const writes = !isRead(method);
    return new Promise((resolve, reject) => {
      const lost = () =>
        process.after(CLOSED_AFTER_MS, () => reject(new Error("the connection was closed")));
      const run = () => {
        let settle;
        try {
          if (!host.up) throw new Error("connection refused");
          if (writes && host.node.readOnly) throw new Error("read-only transaction");
          if (writes && host.writeError) throw new Error(host.writeError);
          if (method === "adopt" && host.missesDismissal && host.node.row?.phase === "leaving")
            throw new Error("connection reset");
          const answer = work(host.node);
          if (writes && !answer?.refused) host.wroteMs = this.#scheduler.nowMs;
          settle = () => resolve(answer);
        } catch (error) {
          if (error instanceof TypeError) throw error;
          settle = () => reject(error);
        }
        this.#carry(process, host, process, lost, settle);
      };
      this.#carry(process, host, host.process, lost, () => {
        if (writes && host.writeDelayMs > 0) host.process.after(host.writeDelayMs, run);
        else run();
      });
    });
  }

  #carry(process, host, receiver, lost, deliver) {
    const random = this.#random;
    let delayMs = random.chance(0.9) ? random.between(1, 5) : random.between(5, 120);
    if (host !== this.anchor) {
      if (this.#cuts.get(process)?.includes(host) || random.chance(this.lossRate)) return lost();
      if (random.chance(this.lossRate)) delayMs = random.between(500, 8000);
    }
    receiver.after(delayMs, deliver);
  }
}
