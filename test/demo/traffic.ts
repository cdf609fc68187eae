// The demo's load, and the record of what came of it.
import { connect } from "../support/fleet.js";
import { steadily } from "../support/pace.js";
import { until } from "../support/resources.js";
import { ADMIN_TOKEN, SERVERS } from "./compose-file.js";

export const SLICE_MS = 250;
const CALLS_A_SECOND = 5000;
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

  static async start(driver) {
    const client = connect(SERVERS.map(driver.addressOf), { token: ADMIN_TOKEN });
    const shortener = `http://${driver.addressOf("shortener")}`;
    await until(() => client.admin.createSequence({ name: "orders", autoIncrement: {} }), 60_000);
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
      await Promise.all([client.next("default"), client.next("orders"), shorten()]);
    }
    const traffic = new Traffic();
    traffic.#call(CALLS_A_SECOND, () => client.next("default"));
    traffic.#call(CALLS_A_SECOND, () => client.next("orders"));
    traffic.#call(LINKS_A_SECOND, shorten);
    return traffic;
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

  #call(perSecond, draw) {
    const seen = new Set();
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
    this.#stops.push(steadily(perSecond, call));
  }
}
