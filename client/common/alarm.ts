/**
 * One of Node's timers, for many things that fall due. It is moved only to ring sooner, so it may ring
 * with nothing due. `ring` then sets it for what is left.
 */
export class Alarm {
  readonly #ring: () => void;
  #timer: NodeJS.Timeout | undefined;
  #dueMs = Infinity;
  #keepsAlive = false;

  constructor(ring: () => void) {
    this.#ring = ring;
  }

  /** Makes it ring by this time on `performance.now()`. */
  ringBy(dueMs: number): void {
    if (dueMs < this.#dueMs) this.#set(dueMs);
  }

  /** Whether it keeps the process alive, which at first it does not. */
  keepAlive(keepsAlive: boolean): void {
    this.#keepsAlive = keepsAlive;
    if (keepsAlive) this.#timer?.ref();
    else this.#timer?.unref();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#dueMs = Infinity;
  }

  #set(dueMs: number): void {
    clearTimeout(this.#timer);
    this.#dueMs = dueMs;
    const delayMs = Math.max(1, Math.ceil(dueMs - performance.now()));
    this.#timer = setTimeout(() => {
      this.stop();
      this.#ring();
    }, delayMs);
    this.keepAlive(this.#keepsAlive);
  }
}
