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
}

export interface Log {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export function sleep(runtime: Runtime, delayMs: number): Promise<void> {
  return new Promise((resolve) => runtime.after(delayMs, resolve));
}
