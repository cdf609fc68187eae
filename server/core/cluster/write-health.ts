/** An idle server finds out this soon that a node can no longer write. */
const TEST_EVERY_MS = 30_000;

/** Whether a node's writes succeed, and in good time. Its reads may be well when they are not. */
export class WriteHealth {
  /** Why the last write failed. Only a write that succeeds clears it. */
  failure: string | undefined;
  /** Writes that have not settled, counting those that were given up on. */
  unsettled = 0;
  #laggedInARow = 0;
  #succeededAtMs = -Infinity;

  /** 0 if writes are prompt, 1 if they lag and 2 if they fail. Lower ranks are asked first. */
  get rank(): number {
    return this.failure === undefined ? Math.min(1, this.#laggedInARow) : 2;
  }

  /** One late write is enough to go round a node, but not yet worth an operator's attention. */
  get slow(): boolean {
    return this.failure === undefined && this.#laggedInARow > 1;
  }

  isTestDue(nowMs: number): boolean {
    return this.unsettled === 0 && (this.rank > 0 || nowMs - this.#succeededAtMs >= TEST_EVERY_MS);
  }

  lagged(): void {
    this.#laggedInARow++;
  }

  succeeded(nowMs: number, { lagged }: { lagged: boolean }): void {
    this.failure = undefined;
    this.#succeededAtMs = nowMs;
    if (!lagged) this.#laggedInARow = 0;
  }
}
