/** Time and chance, handed in so that the simulation can replay the core from a seed. */
export interface Runtime {
  /** Unix time. It may step either way. */
  wallMs(): number;
  monotonicMs(): number;
  /** Calls back once, on the monotonic clock. Returns a function that cancels. */
  after(delayMs: number, callback: () => void): () => void;
  /** Uniform in [0, 1). */
  readonly random: () => number;
  uuid(): string;
  /** Fit for a key. */
  randomBytes(count: number): Uint8Array;
  /** Makes `random` and `uuid` differ from those of any other image of this process. */
  renewRandomness(): void;
}

export interface Log {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/**
 * The wall clock, and how far it is ahead of the monotonic one. A process can be paused between two
 * readings, which makes the difference too small, so the largest of three counts.
 */
export function readClocks(runtime: Runtime): { wallMs: number; baseMs: number } {
  const read = () => {
    const wallMs = runtime.wallMs();
    return { wallMs, baseMs: wallMs - runtime.monotonicMs() };
  };
  return [read(), read(), read()].reduce((best, next) => (next.baseMs > best.baseMs ? next : best));
}

export function sleep(runtime: Runtime, delayMs: number): Promise<void> {
  return new Promise((resolve) => runtime.after(delayMs, resolve));
}
