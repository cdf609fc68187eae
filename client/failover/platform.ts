import type { Clocks } from "../common/stop-detector.js";

export interface Timer {
  cancel(): void;
}

/** What failover needs of the outside world, other than channels. Tests hand in virtual time. */
export interface Platform extends Pick<Clocks, "wallMs"> {
  /** From a monotonic clock. */
  nowMs(): number;
  /** The timer keeps the process alive. */
  after(delayMs: number, action: () => void): Timer;
  /** This one does not. */
  every(intervalMs: number, action: () => void): Timer;
  /** Uniform in [0, 1). */
  readonly random: () => number;
  /** Every IP address of a name. */
  lookUp(host: string): Promise<string[]>;
}
