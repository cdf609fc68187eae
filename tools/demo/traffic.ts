// The demo's load, and the record of what came of it.
import { connect } from "../../test/support/fleet.js";
import { OrderWatch } from "../../test/support/order.js";
import { steadily } from "../../test/support/pace.js";
import { until } from "../../test/support/resources.js";
import { ADMIN_TOKEN, SERVERS } from "./compose-file.js";

export const SLICE_MS = 250;
const CALLS_A_SECOND = 5000;
const ORDERED_CALLS_A_SECOND = 200;
const LINKS_A_SECOND = 10;

export class Traffic {
  ids = 0;
  failed = 0;
  repeats = 0;
  firstFailure = undefined;
  /** For each SLICE_MS: the IDs that arrived in it, its failed calls, and its longest wait. */
  slices = [];
  #startedMs = performance.now();
  #stops = [];
  #order = new OrderWatch();
  /** For each function that draws, what it has given. */
  #seen = new Map();
  #client;
  #stopOrdered;

  static async start(driver) {
    const client = connect(SERVERS.map(driver.addressOf), { token: ADMIN_TOKEN });
    const shortener = `http://${driver.addressOf("shortener")}`;
    await until(() => client.admin.createSequence({ name: "orders", autoIncrement: {} }), 60_000);
    await until(() => client.admin.createSequence({ name: "invoices", ordered: {} }), 60_000);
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
    traffic.#callOrdered();
    return traffic;
  }

  /** Of the ordered sequence: IDs that were not above one which had arrived before their call. */
  get outOfOrder() {
    return this.#order.outOfOrder;
  }

  /** The ordered sequence has no reserve, so its callers pause for work that takes its majority. */
  async withoutOrdered(work) {
    await this.#stopOrdered();
    await work();
    await until(() => this.#nextOrdered(), 60_000);
    this.#callOrdered();
  }

  get elapsedMs() {
    return performance.now() - this.#startedMs;
  }

  /** The slices that are over. */
  get history() {
    const length = Math.floor(this.elapsedMs / SLICE_MS);
    return Array.from({ length }, (_, at) => this.#slice(at));
  }

  stop() {
    return Promise.all(this.#stops.map((stop) => stop()));
  }

  #slice(at = Math.floor(this.elapsedMs / SLICE_MS)) {
    return (this.slices[at] ??= { ids: 0, failed: 0, waitMs: 0 });
  }

  #nextOrdered = () => this.#order.watch(() => this.#client.next("invoices"));

  #callOrdered() {
    this.#stopOrdered = this.#call(ORDERED_CALLS_A_SECOND, this.#nextOrdered);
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
