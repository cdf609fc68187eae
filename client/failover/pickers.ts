import type { Failover } from "./failover.js";
import { ServerPicker } from "./server-picker.js";

/** Past this many, the oldest sequence is forgotten, and learned again from its next answer. */
const MAX_SEQUENCES = 10_000;

/** A picker for each sequence, which outlasts a pause in its calls. */
export class Pickers {
  readonly #failover: Failover;
  readonly #options: { hedgeAfterMs: number; routing?: string };
  readonly #pickers = new Map<string, ServerPicker>();

  constructor(failover: Failover, options: { hedgeAfterMs: number; routing?: string }) {
    this.#failover = failover;
    this.#options = options;
  }

  of(sequence: string): ServerPicker {
    let picker = this.#pickers.get(sequence);
    if (picker) return picker;
    picker = new ServerPicker(this.#failover, this.#options.hedgeAfterMs, sequence);
    if (this.#options.routing === "by-sequence") picker.routeBySequence();
    const [oldest = ""] = this.#pickers.set(sequence, picker).keys();
    if (this.#pickers.size > MAX_SEQUENCES) this.#pickers.delete(oldest);
    return picker;
  }
}
