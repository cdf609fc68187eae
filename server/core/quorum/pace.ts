/** What was measured longer ago than this may no longer hold. */
const FRESH_MS = 1000;

/** How long something takes: the median of the last few times, so that one pause refuses nobody. */
export class Pace {
  expectedMs = 0;
  readonly #tookMs: number[];
  #measuredAtMs = -Infinity;

  constructor(samples: number) {
    this.#tookMs = Array<number>(samples).fill(0);
  }

  isFresh(nowMs: number): boolean {
    return nowMs - this.#measuredAtMs < FRESH_MS;
  }

  note(startedMs: number, nowMs: number): void {
    const took = this.#tookMs;
    took.shift();
    took.push(nowMs - startedMs);
    this.expectedMs = took.toSorted((a, b) => a - b)[(took.length - 1) >> 1] ?? 0;
    this.#measuredAtMs = nowMs;
  }
}
