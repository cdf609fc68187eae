const MAX_TOKENS = 50;
const TOKENS_A_REQUEST = 0.1;
const TOKENS_A_MS = 0.005;

/**
 * Bounds the attempts that add load: after a burst of 50, one for every ten requests, and five a
 * second so that a quiet client is never left without.
 */
export class RetryBudget {
  #tokens = MAX_TOKENS;
  #atMs = 0;

  earn(): void {
    this.#tokens = Math.min(MAX_TOKENS, this.#tokens + TOKENS_A_REQUEST);
  }

  refund(tokens: number): void {
    this.#tokens = Math.min(MAX_TOKENS, this.#tokens + tokens);
  }

  trySpend(nowMs: number): boolean {
    this.#tokens = Math.min(MAX_TOKENS, this.#tokens + (nowMs - this.#atMs) * TOKENS_A_MS);
    this.#atMs = nowMs;
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }
}
