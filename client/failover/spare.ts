import type { Channel } from "./channel.js";

/**
 * A second channel to an address whose first is silent. A balancer may lead it to another server. A
 * lone server that is frozen never lets it connect, and so is never sent a request twice.
 */
export class Spare {
  readonly #dial: () => Channel;
  #channel: Channel | undefined;
  #dialled = 0;
  #giveUpAtMs = 0;

  constructor(dial: () => Channel) {
    this.#dial = dial;
  }

  /** Whether it has connected. One that takes too long is replaced, and the next gets twice the time. */
  connect(nowMs: number, patienceMs: number): boolean {
    if (this.#channel?.connect()) return true;
    if (this.#channel && nowMs < this.#giveUpAtMs) return false;
    this.#channel?.close();
    this.#channel = this.#dial();
    this.#giveUpAtMs = nowMs + patienceMs * 2 ** Math.min(this.#dialled++, 5);
    return this.#channel.connect();
  }

  /** Hands the channel over, if it has connected. */
  take(): Channel | undefined {
    const channel = this.#channel;
    if (!channel?.connect()) return undefined;
    this.#channel = undefined;
    this.#dialled = 0;
    return channel;
  }

  drop(): void {
    this.#channel?.close();
    this.#channel = undefined;
    this.#dialled = 0;
  }
}
