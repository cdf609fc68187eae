import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { Ledger } from "../support/ledger.js";
import { defer, until } from "../support/resources.js";

const PAUSE_MS = 50;

export const TRAFFIC_SEQUENCES = [
  "orders",
  { name: "tickets", ordered: {} },
  { name: "invoices", gapless: {} },
];

export async function whileFrozen(processes, work) {
  for (const one of processes) one.signal("SIGSTOP");
  try {
    return await work();
  } finally {
    for (const one of processes) one.signal("SIGCONT");
  }
}

/** Each fault meets each server, so that it meets the one that a sequence or a connection leads to. */
export async function expectNoFailureThroughFaults(drivers, servers) {
  const traffic = new Traffic(drivers);
  await traffic.runsOn();
  for (const server of servers) {
    await whileFrozen([server], () => traffic.runsOn());
    await traffic.runsOn();
  }
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    for (const server of servers) {
      await server.stop(signal);
      await traffic.runsOn();
      await traffic.whilePaused(() => server.start());
      await traffic.runsOn();
    }
  }
  await traffic.judge();
}

let scopes = 0;

/** Every client makes every kind of call, one after another of each kind, until it is judged. */
class Traffic {
  #ledgers = {};
  #failures = [];
  #loops = [];
  #stopped = false;
  #pause;

  constructor(drivers) {
    const scope = `traffic ${++scopes}`;
    let keys = 0;
    const kinds = [
      ["orders", (driver) => driver.next("orders")],
      ["orders", (driver) => driver.prefetch("orders", 30)],
      ["default", (driver) => driver.prefetch("default", 30)],
      ["tickets", (driver) => driver.next("tickets")],
      [
        "invoices",
        async (driver) => [
          BigInt((await driver.assign("invoices", `${++keys}`, { scope })).number),
        ],
      ],
      [
        "invoices",
        async (driver) => {
          const documents = [1, 2, 3].map(() => ({ key: `${++keys}`, scope }));
          const results = await driver.assignBatch("invoices", documents);
          const { error } = results.find((result) => result.error) ?? {};
          if (error) throw Object.assign(new Error(), error);
          return results.map(({ number }) => BigInt(number));
        },
      ],
    ];
    for (const driver of drivers.all) {
      for (const [sequence, call] of kinds) {
        const loop = { calls: 0 };
        loop.ended = this.#run(loop, driver, sequence, call);
        this.#loops.push(loop);
      }
    }
    defer(() => this.#stop());
  }

  /** Resolves once every caller has begun and ended some more calls. */
  async runsOn(calls = 3) {
    const goals = this.#loops.map((loop) => loop.calls + calls + 1);
    await until(() => this.#loops.every((loop, at) => loop.calls >= goals[at]), 90_000);
  }

  /** The callers rest meanwhile, which leaves the processor to `work`. */
  async whilePaused(work) {
    await (this.#pause = work());
  }

  /** No call has failed, no ID has repeated, and the gapless numbers are 1 to N. */
  async judge() {
    await this.#stop();
    expect(this.#failures).toEqual([]);
    for (const [name, ledger] of Object.entries(this.#ledgers))
      expect(ledger.repeats(), name).toBe(0);
    const { invoices } = this.#ledgers;
    expect(invoices.sorted().at(-1)).toBe(BigInt(invoices.count));
  }

  async #stop() {
    this.#stopped = true;
    await Promise.all(this.#loops.map(({ ended }) => ended));
  }

  async #run(loop, driver, sequence, call) {
    const ledger = (this.#ledgers[sequence] ??= new Ledger());
    for (; !this.#stopped; loop.calls++) {
      await call(driver).then(
        (ids) => ledger.add(ids),
        (error) =>
          this.#failures.push(`${driver.name}, ${sequence}: ${error.reason}: ${error.message}`),
      );
      await Promise.allSettled([sleep(PAUSE_MS), this.#pause]);
    }
  }
}
