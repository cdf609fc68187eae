export interface Timer {
  cancel(): void;
}

/** What failover needs of the outside world, other than channels. Tests hand in virtual time. */
export interface Platform {
  /** From a monotonic clock. */
  nowMs(): number;
  /** The timer keeps the process alive. */
  after(delayMs: number, action: () => void): Timer;
  /** Uniform in [0, 1). */
  readonly random: () => number;
  /** Every IP address of a name. */
  lookUp(host: string): Promise<string[]>;
}
