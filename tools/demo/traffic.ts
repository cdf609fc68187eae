// The demo's load, and the record of what came of it.
import { connect } from "../../test/support/fleet.js";
import { OrderWatch } from "../../test/support/order.js";
import { steadily } from "../../test/support/pace.js";
import { until } from "../../test/support/resources.js";
import { ADMIN_TOKEN, SERVERS } from "./compose-file.js";

export const SLICE_MS = 250;
const CALLS_A_SECOND = 5000;
const ORDERED_CALLS_A_SECOND = 200;
const NUMBERS_A_SECOND = 100;
const TENANTS = 10;
const LINKS_A_SECOND = 10;

export class Traffic {
  ids = 0;
  failed = 0;
  repeats = 0;
  firstFailure = undefined;
  /** For each SLICE_MS: the IDs that arrived in it, its failed calls, and its longest wait. */
  slices = [];
  /** In the scopes of the gapless sequence, so that Compose's volumes may hold earlier runs. */
  #run = crypto.randomUUID().slice(0, 8);
  #startedMs = performance.now();
  #stops = [];
  #order = new OrderWatch();
  /** For each function that draws, what it has given. */
  #seen = new Map();
  #client;
  #stopRounds;
  /** The numbers that each tenant got of the gapless sequence. */
  #numbers = Array.from({ length: TENANTS }, () => new Set());
  /** By key, the tenant of each document that has not got its number yet. */
  #unnumbered = new Map();
  #documents = 0;

  static async start(driver) {
    const client = connect(SERVERS.map(driver.addressOf), { token: ADMIN_TOKEN });
    const shortener = `http://${driver.addressOf("shortener")}`;
    await until(() => client.admin.createSequence({ name: "orders", autoIncrement: {} }), 60_000);
    await until(() => client.admin.createSequence({ name: "invoices", ordered: {} }), 60_000);
    await until(() => client.admin.createSequence({ name: "receipts", gapless: {} }), 60_000);
    await until(() => fetch(shortener), 60_000);
    const shorten = async () => {
      const body = JSON.stringify({ longUrl: `https://example.com/${crypto.randomUUID()}` });
      const response = await fetch(`${shortener}/api/v1/data/shorten`, { method: "POST", body });
      const { code, error } = await response.json();
      if (error) throw new Error(`the shortener said: ${error}`);
      return code;
    };
    // A server's first call for a sequence waits for its first reservation.
    for (let calls = 0; calls < 2 * SERVERS.length; calls++) {
      const calling = ["default", "orders", "invoices"].map((name) => client.next(name));
      await Promise.all([...calling, shorten()]);
    }
    const traffic = new Traffic();
    traffic.#call(CALLS_A_SECOND, () => client.next("default"));
    traffic.#call(CALLS_A_SECOND, () => client.next("orders"));
    traffic.#call(LINKS_A_SECOND, shorten);
    traffic.#client = client;
    traffic.#callRounds();
    return traffic;
  }

  /** Of the ordered sequence: IDs that were not above one which had arrived before their call. */
  get outOfOrder() {
    return this.#order.outOfOrder;
  }

  /** Of the gapless sequence: numbers that no caller has, below one that a caller has. */
  get gaps() {
    const missing = this.#numbers.map((numbers) => Math.max(0, ...numbers) - numbers.size);
    // A call that is under way may hold one.
    for (const tenant of this.#unnumbered.values()) missing[tenant]--;
    return missing.reduce((sum, count) => sum + Math.max(0, count), 0);
  }

  /** Ordered and gapless sequences have no reserve, so their callers pause while there is no majority. */
  async withoutMajority(work) {
    await this.#stopRounds();
    await work();
    await until(() => this.#nextOrdered(), 60_000);
    const document = this.#newDocument();
    await until(() => this.#assign(document), 60_000);
    this.#callRounds();
  }

  get elapsedMs() {
    return performance.now() - this.#startedMs;
  }

  /** The slices that are over. */
  get history() {
    const length = Math.floor(this.elapsedMs / SLICE_MS);
    return Array.from({ length }, (_, at) => this.#slice(at));
  }

  async stop() {
    await Promise.all(this.#stops.map((stop) => stop()));
    // As an application would, it asks again with the key of each call that failed.
    for (const [key, tenant] of this.#unnumbered)
      await until(() => this.#assign({ key, tenant }), 60_000);
  }

  #slice(at = Math.floor(this.elapsedMs / SLICE_MS)) {
    return (this.slices[at] ??= { ids: 0, failed: 0, waitMs: 0 });
  }

  #nextOrdered = () => this.#order.watch(() => this.#client.next("invoices"));

  #nextNumber = () => this.#assign(this.#newDocument());

  #newDocument() {
    const document = { key: String(this.#documents++), tenant: this.#documents % TENANTS };
    this.#unnumbered.set(document.key, document.tenant);
    return document;
  }

  async #assign({ key, tenant }) {
    const scope = `${this.#run}-${tenant}`;
    const { number } = await this.#client.assign("receipts", { key, scope });
    this.#unnumbered.delete(key);
    this.#numbers[tenant].add(Number(number));
    return `${scope} ${number}`;
  }

  #callRounds() {
    const stops = [
      this.#call(ORDERED_CALLS_A_SECOND, this.#nextOrdered),
      this.#call(NUMBERS_A_SECOND, this.#nextNumber),
    ];
    this.#stopRounds = () => Promise.all(stops.map((stop) => stop()));
  }

  /** Returns a function that stops these calls. */
  #call(perSecond, draw) {
    const seen = this.#seen.get(draw) ?? new Set();
    this.#seen.set(draw, seen);
    const call = async () => {
      const calledMs = performance.now();
      try {
        const id = await draw();
        if (seen.has(id)) this.repeats++;
        seen.add(id);
        const slice = this.#slice();
        this.ids++;
        slice.ids++;
        slice.waitMs = Math.max(slice.waitMs, performance.now() - calledMs);
      } catch (error) {
        this.failed++;
        this.#slice().failed++;
        this.firstFailure ??= error.message;
      }
    };
    const stop = steadily(perSecond, call);
    this.#stops.push(stop);
    return stop;
  }
}
