/** What was measured longer ago than this may no longer hold. */
const FRESH_MS = 1000;
/** A round may take this much longer than the last ones did. */
const MARGIN = 1.25;

/** How long the rounds of one sequence take, so that none is spent on a call that cannot outlast it. */
export class Pace {
  #lastMs = 0;
  #beforeMs = 0;
  #measuredAtMs = -Infinity;

  /** Goes by the quicker of the last two, so that one pause refuses nobody. */
  get expectedMs(): number {
    return MARGIN * Math.min(this.#lastMs, this.#beforeMs);
  }

  isFresh(nowMs: number): boolean {
    return nowMs - this.#measuredAtMs < FRESH_MS;
  }

  note(startedMs: number, nowMs: number): void {
    [this.#beforeMs, this.#lastMs] = [this.#lastMs, nowMs - startedMs];
    this.#measuredAtMs = nowMs;
  }
}
