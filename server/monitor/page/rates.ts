import type { Use } from "../usage.js";

/** A rate is taken over at most this long. */
const MAX_SPAN_MS = 10_000;
/** Over less it would be noise. This also bounds the samples that are kept. */
const MIN_SPAN_MS = 900;

interface Sample {
  readonly atMs: number;
  readonly issued: ReadonlyMap<string, number>;
}

/** No sequence's name has a space, so these stand beside the names. */
export function keyOf({ caller, sequence }: Use): string {
  return `${sequence} ${caller}`;
}

/** IDs a second, from one look at the page to the next. It costs nothing while nobody looks. */
export class Rates {
  #samples: Sample[] = [];

  /** Gives the rate of each name, or nothing if there is no recent count to compare with. */
  measure(now: Sample): ReadonlyMap<string, number> | undefined {
    this.#samples = this.#samples.filter(({ atMs }) => now.atMs - atMs <= MAX_SPAN_MS);
    const [oldest, newest] = [this.#samples[0], this.#samples.at(-1)];
    if (!newest || now.atMs - newest.atMs >= MIN_SPAN_MS) this.#samples.push(now);
    if (!oldest || now.atMs - oldest.atMs < MIN_SPAN_MS) return undefined;
    const seconds = (now.atMs - oldest.atMs) / 1000;
    const rates = new Map<string, number>();
    for (const [name, count] of now.issued) {
      rates.set(name, Math.max(0, count - (oldest.issued.get(name) ?? 0)) / seconds);
    }
    return rates;
  }
}
