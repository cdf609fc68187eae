import { Backoff } from "../common/backoff.js";
import { type Address, formatAddress } from "./address.js";
import type { Cancel, Channel, Dial, ProbeOutcome } from "./channel.js";
import type { Platform, Timer } from "./platform.js";
import { Spare } from "./spare.js";

/** A probe is overdue after twice as long as the server's last answer took, within these bounds. */
const MIN_PROBE_MS = 1000;
const MAX_PROBE_MS = 5000;
/** How long a channel gets to connect and answer a probe: five round trips of 2 s. */
const CONNECT_BUDGET_MS = 10_000;
/** The longest that a spare channel is put off, on account of an address that is far away. */
const MAX_SPARE_DELAY_MS = 2500;
const STRANGER_PROBE_MS = 1000;

export interface LinkContext {
  readonly platform: Platform;
  readonly dial: Dial;
  /** Whether calls are being made. */
  isInUse(): boolean;
  onProbed(link: Link, outcome: ProbeOutcome): void;
}

interface Probe {
  readonly channel: Channel;
  readonly startedMs: number;
  readonly cancel: Cancel;
  /** Not a gRPC deadline: those follow the wall clock. */
  timer: Timer;
}

/** One address of a server, or of a balancer: the channel to it, and whether it is in the rotation. */
export class Link {
  /** `IP:PORT`, which is the same whatever name a client knows the server by. */
  readonly address: string;
  /** For messages: the name, and the address where that differs. */
  readonly label: string;
  /** When it last answered anything. */
  heardAtMs = -Infinity;
  /** It let a probe fall overdue, so it is frozen, cut off or far away, and not merely busy. */
  silent = false;
  /** A probe, or every retry of a request, has failed. One late answer is not enough for this. */
  down = false;
  /** It is used only while no other serves. */
  fallback = false;
  lastFailure = "";
  /** The cluster that it last answered for. */
  clusterId: string | undefined;
  /** Set while that is not the client's cluster. */
  stranger = false;
  readonly #context: LinkContext;
  readonly #dial: () => Channel;
  readonly #backoff: Backoff;
  readonly #spare = new Spare(() => this.#dial());
  #channel: Channel | undefined;
  #probe: Probe | undefined;
  /**
   * An overdue probe whose channel is kept beside the new ones. That channel may have lost bytes and
   * be silent for good, or be still connecting to a server far away: only trying both serves both.
   */
  #slowProbe: Probe | undefined;
  #probeAtMs = 0;
  #lastTookMs = 0;

  constructor(name: Address, ip: string, context: LinkContext) {
    const { platform, dial } = context;
    this.address = formatAddress({ host: ip, port: name.port });
    this.label = ip === name.host ? this.address : `${formatAddress(name)} (${ip})`;
    this.#context = context;
    this.#dial = () => dial(name, ip);
    this.#backoff = new Backoff({ minDelayMs: 100, maxDelayMs: 2000, random: platform.random });
  }

  get healthy(): boolean {
    return !this.#backoff.failing && !this.stranger;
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

  /** Makes the next request connect anew, unless that channel has been replaced already. */
  hangUp(channel: Channel): void {
    if (this.isOn(channel)) this.#disconnect();
  }

  /** Whether something at this address has answered or let a spare connect, well after `sinceMs`. */
  showsLife(sinceMs: number, nowMs: number, stepMs: number): boolean {
    if (this.heardAtMs > sinceMs + stepMs / 2) return true;
    const isUsual = nowMs - sinceMs < Math.min(MAX_SPARE_DELAY_MS, 2 * this.#lastTookMs);
    return !isUsual && this.#spare.connect(nowMs, 1.5 * stepMs);
  }

  /** Goes over to the spare channel, if one has connected while the first stayed silent. */
  useSpare(): void {
    const spare = this.#spare.take();
    if (!spare) return;
    this.close();
    this.#channel = spare;
  }

  /** The server has answered on this channel, if only with a refusal. */
  heard(channel: Channel, startedMs: number, nowMs: number): void {
    this.heardAtMs = nowMs;
    this.#lastTookMs = nowMs - startedMs;
    this.silent = false;
    this.#spare.drop();
    const slow = this.#slowProbe;
    if (slow?.channel === channel) this.#returnTo(slow);
    else if (slow) this.#dropSlowProbe();
  }

  /** Puts it back into the rotation. */
  succeed(): void {
    this.down = false;
    this.#backoff.succeed();
  }

  /** Takes it out of the rotation until it answers a probe, or a call that had nowhere else to go. */
  fail(why: string): void {
    this.lastFailure = why;
    if (!this.#backoff.failing) this.#backOff();
  }

  /** Probes ride on the client's calls, so an idle client sends none. */
  probeIfDue(nowMs: number): void {
    if (nowMs >= this.#probeAtMs) this.probeNow(nowMs);
  }

  probeNow(nowMs: number): void {
    if (this.#probe) return;
    const channel = this.channel();
    const limitMs = Math.min(MAX_PROBE_MS, Math.max(MIN_PROBE_MS, 2 * this.#lastTookMs));
    const probe: Probe = {
      channel,
      startedMs: nowMs,
      cancel: channel.probe((outcome) => this.#probed(probe, outcome)),
      timer: this.#context.platform.after(limitMs, () => this.#overdue(probe)),
    };
    this.#probe = probe;
  }

  /** Calls that have started go on to their end. */
  close(): void {
    this.#spare.drop();
    this.#dropSlowProbe();
    this.#disconnect();
  }

  #probed(probe: Probe, outcome: ProbeOutcome): void {
    const nowMs = this.#context.platform.nowMs();
    if (outcome.unreachable === undefined) this.heard(probe.channel, probe.startedMs, nowMs);
    if (probe === this.#slowProbe) this.#dropSlowProbe();
    else this.#dropProbe();
    if (outcome.serving) {
      this.succeed();
    } else {
      this.down = true;
      this.lastFailure = outcome.unreachable ?? "it is not ready";
      this.#backOff();
    }
    this.#context.onProbed(this, outcome);
    if (this.stranger) this.#probeAtMs = nowMs + STRANGER_PROBE_MS;
  }

  #overdue(probe: Probe): void {
    if (this.heardAtMs > probe.startedMs) {
      // It has answered something else, so it is only busy.
      this.#dropProbe();
      this.#context.onProbed(this, { serving: false });
      return;
    }
    this.silent = this.down = true;
    this.lastFailure = "silent";
    this.#backOff();
    if (this.#slowProbe) {
      this.#disconnect();
    } else {
      this.#slowProbe = probe;
      this.#probe = this.#channel = undefined;
      this.#waitOn(probe);
    }
  }

  /** A probe keeps the process alive, so it does not outlast the calls for long. */
  #waitOn(slow: Probe): void {
    const { platform } = this.#context;
    if (this.#context.isInUse() && platform.nowMs() - slow.startedMs < CONNECT_BUDGET_MS) {
      slow.timer = platform.after(MIN_PROBE_MS, () => this.#waitOn(slow));
    } else {
      this.#dropSlowProbe();
      this.#context.onProbed(this, { serving: false, unreachable: "silent" });
    }
  }

  /** The slow channel has answered first, so it is the one to use. */
  #returnTo(slow: Probe): void {
    this.#disconnect();
    this.#slowProbe = undefined;
    this.#channel = slow.channel;
    this.#probe = slow;
    slow.timer.cancel();
    slow.timer = this.#context.platform.after(MIN_PROBE_MS, () => this.#overdue(slow));
  }

  #backOff(): void {
    this.#backoff.fail();
    this.#probeAtMs = this.#context.platform.nowMs() + this.#backoff.delayMs();
  }

  #dropProbe(): void {
    this.#probe?.timer.cancel();
    this.#probe?.cancel();
    this.#probe = undefined;
  }

  #dropSlowProbe(): void {
    this.#slowProbe?.timer.cancel();
    this.#slowProbe?.cancel();
    this.#slowProbe?.channel.close();
    this.#slowProbe = undefined;
  }

  #disconnect(): void {
    this.#dropProbe();
    this.#channel?.close();
    this.#channel = undefined;
  }
}
