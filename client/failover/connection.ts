import { Backoff } from "../common/backoff.js";
import { type Address, formatAddress } from "./address.js";
import type { Cancel, Channel, Dial } from "./channel.js";
import type { Runtime } from "./runtime.js";

const PROBE_TIMEOUT_MS = 1000;

export interface ConnectionContext {
  readonly runtime: Runtime;
  readonly dial: Dial;
}

/** One server's address: the channel to it, and whether it is in the rotation. */
export class Connection {
  /** For messages: the name, and the address where that differs. */
  readonly label: string;
  /** When it last answered anything. */
  heardAtMs = -Infinity;
  /** It let a probe time out, so it is frozen or cut off, and not merely busy. */
  silent = false;
  lastFailure = "";
  readonly #runtime: Runtime;
  readonly #dial: () => Channel;
  readonly #backoff: Backoff;
  #channel: Channel | undefined;
  #cancelProbe: Cancel | undefined;
  #probeAtMs = 0;

  constructor(name: Address, ip: string, { runtime, dial }: ConnectionContext) {
    const address = formatAddress({ host: ip, port: name.port });
    this.label = ip === name.host ? address : `${formatAddress(name)} (${ip})`;
    this.#runtime = runtime;
    this.#dial = () => dial(name, ip);
    this.#backoff = new Backoff({ minDelayMs: 100, maxDelayMs: 2000, random: runtime.random });
  }

  get healthy(): boolean {
    return !this.#backoff.failing;
  }

  isOn(channel: Channel): boolean {
    return channel === this.#channel;
  }

  /**
   * A channel that failed to connect is replaced. It would go on failing calls with its old error,
   * and grpc-js's own reconnection backs off for up to two minutes.
   */
  channel(): Channel {
    if (this.#backoff.failing && this.#channel?.broken) this.#disconnect();
    return (this.#channel ??= this.#dial());
  }

  succeed(nowMs: number): void {
    this.heardAtMs = nowMs;
    this.silent = false;
    this.#backoff.succeed();
  }

  /** Takes it out of the rotation until it answers a probe, or a call that had nowhere else to go. */
  fail(why: string): void {
    this.lastFailure = why;
    if (!this.#backoff.failing) this.#backOff();
  }

  /** Probes ride on the client's calls, so an idle client sends none. */
  probeIfDue(nowMs: number): void {
    if (!this.#backoff.failing || this.#cancelProbe || nowMs < this.#probeAtMs) return;
    const channel = this.channel();
    // Not a gRPC deadline: those follow the wall clock.
    const timer = this.#runtime.after(PROBE_TIMEOUT_MS, () => {
      this.#cancelProbe?.();
      if (this.heardAtMs > nowMs || !this.isOn(channel)) return;
      this.silent = true;
      // A channel that has gone silent, or never got through its handshake, stays so for good.
      this.#disconnect();
    });
    this.#cancelProbe = channel.probe(({ serving, unreachable }) => {
      timer.cancel();
      this.#cancelProbe = undefined;
      if (serving) {
        this.succeed(this.#runtime.nowMs());
      } else if (this.#backoff.failing) {
        this.lastFailure = unreachable ?? this.lastFailure;
        this.#backOff();
      }
    });
  }

  /** Calls that have started go on to their end. */
  close(): void {
    this.#cancelProbe?.();
    this.#disconnect();
  }

  #backOff(): void {
    this.#backoff.fail();
    this.#probeAtMs = this.#runtime.nowMs() + this.#backoff.delayMs();
  }

  #disconnect(): void {
    this.#channel?.close();
    this.#channel = undefined;
  }
}
