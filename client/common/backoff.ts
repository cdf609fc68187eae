export interface BackoffOptions {
  /** The wait after the first failure. It doubles with each further one. */
  minDelayMs: number;
  maxDelayMs: number;
  /** Uniform in [0, 1). */
  random: () => number;
}

/** Remembers that something is failing, and says how long to leave it alone before a probe. */
export class Backoff {
  readonly #options: BackoffOptions;
  #failures = 0;

  constructor(options: BackoffOptions) {
    this.#options = options;
  }

  get failing(): boolean {
    return this.#failures > 0;
  }

  succeed(): void {
    this.#failures = 0;
  }

  fail(): void {
    this.#failures++;
  }

  /** Jittered between half and all of the back-off, so that a fleet does not probe in step. */
  delayMs(): number {
    const { minDelayMs, maxDelayMs, random } = this.#options;
    const backOffMs = Math.min(maxDelayMs, minDelayMs * 2 ** Math.max(0, this.#failures - 1));
    return (backOffMs * (1 + random())) / 2;
  }
}
