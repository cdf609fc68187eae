import dns from "node:dns/promises";
import {
  clearInterval,
  clearTimeout,
  performance,
  setInterval,
  setTimeout,
  wallMs,
} from "../common/real-time.js";

export interface Timer {
  cancel(): void;
}

/** What failover needs of the outside world, other than channels. Tests hand in virtual time. */
export interface Platform {
  /** From a monotonic clock. */
  nowMs(): number;
  wallMs(): number;
  /** The timer keeps the process alive. */
  after(delayMs: number, action: () => void): Timer;
  /** This one does not. */
  every(intervalMs: number, action: () => void): Timer;
  /** Uniform in [0, 1). */
  readonly random: () => number;
  /** Every IP address of a name. */
  lookUp(host: string): Promise<string[]>;
}

export const systemPlatform: Platform = {
  nowMs: () => performance.now(),
  after(delayMs, action) {
    const timeout = setTimeout(action, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
  every(intervalMs, action) {
    const interval = setInterval(action, intervalMs).unref();
    return { cancel: () => clearInterval(interval) };
  },
  wallMs,
  random: Math.random,
  lookUp: async (host) => (await dns.lookup(host, { all: true })).map(({ address }) => address),
};
