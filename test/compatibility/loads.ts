// A fleet of the release before, and callers that go on while it changes.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { Fleet } from "../support/fleet.js";
import { Ledger } from "../support/ledger.js";
import { FLAWLESS, Load } from "../support/load.js";
import { History } from "../support/numbers.js";
import { defer, until } from "../support/resources.js";
import { Build } from "./build.js";
import { PREVIOUS } from "./releases.js";

export const released = Build.of(PREVIOUS);
const EVENTS = { name: "events", snowflake: { maxWindow: { seconds: 2n, nanos: 0 } } };
const SEQUENCES = [
  "orders",
  EVENTS,
  { name: "tickets", ordered: {} },
  { name: "invoices", gapless: {} },
];
export const sequences = ["default", "orders", "events", "tickets"];

/** With so short a reserve, servers keep going back to the nodes. */
export const startOldFleet = (servers) =>
  Fleet.start({
    bin: released.bin,
    nodes: 3,
    servers,
    sequences: SEQUENCES,
    args: ["--reserve-ahead", "1s"],
  });

/** Loads of all four strategies that are judged together. */
export class Loads {
  #all = [];
  #history = new History();
  #numbering = [];
  #stopped = false;

  constructor() {
    defer(() => (this.#stopped = true));
  }

  add(build, servers, names = sequences) {
    const client = build.connect(...servers);
    this.#all.push(new Load(client, { sequences: names, pauseMs: 50 }));
    this.#numbering.push(this.#number(client).catch((error) => error));
  }

  async #number(client) {
    const assign = (document) => client.assign("invoices", document);
    for (let turn = 0; !this.#stopped; await sleep(30))
      await this.#history.call(assign, `scope-${turn++ % 3}`);
  }

  /** Resolves once each of these servers has been back to the nodes, and every caller was served. */
  async runOn(servers) {
    const reservations = (server) => server.metric('ticketd_reservations_total{sequence="events"');
    for (const server of servers) {
      const before = await reservations(server);
      await until(async () => (await reservations(server)) > before + 1);
    }
    const numbered = this.#history.calls.length;
    await Promise.all(this.#all.map((load) => load.runsOn()));
    await until(() => this.#history.calls.length > numbered + 5);
  }

  async expectFlawless(client, names = sequences) {
    this.#stopped = true;
    expect((await Promise.all(this.#numbering)).filter(Boolean)).toEqual([]);
    expect(await this.#history.faults(client, "invoices")).toEqual([]);
    const outcomes = await Promise.all(this.#all.map((load) => load.stop()));
    expect(outcomes).toEqual(outcomes.map(() => FLAWLESS));
    for (const name of names) {
      const ledger = new Ledger();
      for (const load of this.#all) ledger.add(load.ids(name));
      expect(ledger.repeats(), name).toBe(0);
    }
  }
}
