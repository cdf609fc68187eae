import { isIP } from "node:net";
import {
  Client as Channel,
  type ClientUnaryCall,
  connectivityState,
  status as Status,
} from "@grpc/grpc-js";
import { Backoff } from "../common/backoff.js";
import type { Access } from "../options.js";
import { type Address, formatAddress } from "./address.js";
import { errorOf } from "../grpc/status.js";

const PROBE_TIMEOUT_MS = 1000;
const HEALTH_CHECK = "/grpc.health.v1.Health/Check";
/** A HealthCheckResponse whose status is SERVING. */
const SERVING = Buffer.from([0x08, 0x01]);

const asIs = (bytes: Buffer) => bytes;

/** One address, with its own channel and its own breaker. */
export class Connection {
  /** For messages: the name, and the address where that differs. */
  readonly label: string;
  readonly access: Access;
  openStreams = 0;
  /** When it last answered anything. */
  heardAtMs = -Infinity;
  /** It let a probe time out, so it is frozen or cut off, and not merely busy. */
  silent = false;
  lastFailure = "";
  readonly #name: Address;
  readonly #target: string;
  readonly #backoff = new Backoff({ minDelayMs: 100, maxDelayMs: 2000, random: Math.random });
  #channel: Channel | undefined;
  #probe: ClientUnaryCall | undefined;
  #probeAtMs = 0;

  constructor(name: Address, ip: string, access: Access) {
    const address = formatAddress({ host: ip, port: name.port });
    this.label = ip === name.host ? address : `${formatAddress(name)} (${ip})`;
    this.access = access;
    this.#name = name;
    this.#target = `ipv${isIP(ip)}:${address}`;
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
   *
   * gRPC's retries stay on. With no policy they only resend a call that the server never took in,
   * such as one that crossed its notice that the connection has reached its age.
   */
  channel(): Channel {
    if (this.#backoff.failing) {
      const state = this.#channel?.getChannel().getConnectivityState(false);
      if (state === connectivityState.TRANSIENT_FAILURE) this.#disconnect();
    }
    if (this.#channel) return this.#channel;
    const { host } = this.#name;
    return (this.#channel = new Channel(this.#target, this.access.credentialsFor(host), {
      "grpc.default_authority": formatAddress(this.#name),
      // grpc-js always sends a TLS server name, and Node objects to one that is an address.
      "grpc.ssl_target_name_override": isIP(host) ? "ticketd.invalid" : host,
      // Otherwise a new channel would get the old one's connection, dead or not.
      "grpc.use_local_subchannel_pool": 1,
      "grpc.enable_channelz": 0,
      "grpc.enable_http_proxy": 0,
      // A second's worth of a layout with one ID a millisecond, or a page of sequences, fits.
      "grpc.max_receive_message_length": 8 * 2 ** 20,
    }));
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
    if (!this.#backoff.failing || this.#probe || nowMs < this.#probeAtMs) return;
    const channel = this.channel();
    // Not a gRPC deadline: those follow the wall clock.
    const timer = setTimeout(() => {
      this.#probe?.cancel();
      if (this.heardAtMs > nowMs || !this.isOn(channel)) return;
      this.silent = true;
      // A connection that has gone silent, or never got through its handshake, stays so for good.
      this.#disconnect();
    }, PROBE_TIMEOUT_MS);
    this.#probe = channel.makeUnaryRequest(
      HEALTH_CHECK,
      asIs,
      asIs,
      Buffer.alloc(0),
      (error, answer) => {
        clearTimeout(timer);
        this.#probe = undefined;
        // A proxy may not route health checks, and then its answer is all there is to go by.
        if (answer?.equals(SERVING) || error?.code === Status.UNIMPLEMENTED) {
          this.succeed(performance.now());
        } else if (this.#backoff.failing) {
          if (error?.code === Status.UNAVAILABLE) this.lastFailure = errorOf(error).message;
          this.#backOff();
        }
      },
    );
  }

  /** Calls that have started go on to their end. */
  close(): void {
    this.#probe?.cancel();
    this.#disconnect();
  }

  #backOff(): void {
    this.#backoff.fail();
    this.#probeAtMs = performance.now() + this.#backoff.delayMs();
  }

  #disconnect(): void {
    this.#channel?.close();
    this.#channel = undefined;
  }
}
