// What the client needs of a transport. grpc/ provides it, and tests provide their own.
import type { DrawnBlocks } from "../common/blocks/block.js";
import type { TicketdError } from "../common/errors.js";
import type { Since } from "../common/reasons.js";
import type { Address } from "./address.js";

export type Cancel = () => void;

/**
 * Why a failure may say nothing of the server. "stale": the stream was open before, and may have been
 * dead for a while. "bystander": the stream ended on account of another request.
 */
export type Doubt = "stale" | "bystander";

/**
 * Hears of a request's outcome once, and never before the call that sent it has returned.
 * `clusterId` is the cluster that the answer names.
 */
export interface Reply<T> {
  /** Before the outcome, any number of times: the server is alive, and is at work on the request. */
  working(): void;
  succeed(value: T, clusterId: string | undefined): void;
  fail(error: TicketdError, clusterId?: string, doubt?: Doubt): void;
}

export interface ProbeOutcome {
  readonly serving: boolean;
  readonly clusterId?: string;
  /** Why the server could not be reached. */
  readonly unreachable?: string;
}

/** A call of one request and one response, with the request encoded already. */
export interface UnaryRequest<Response> {
  readonly path: string;
  readonly bytes: Buffer;
  readonly decode: (bytes: Buffer) => Response;
  /** The oldest release that knows all of its fields. */
  readonly since?: Since;
}

/** What all the requests of one stream have in common. */
export interface StreamSubject {
  readonly sequence: string;
  readonly forCache?: true;
}

export interface Ask {
  readonly count: number;
  /** How long its callers will wait. */
  readonly timeoutMs?: number;
}

/** Requests for the IDs of one sequence, which one server answers in order. */
export interface BlockStream {
  readonly channel: Channel;
  /** False once it has ended, for whatever reason. */
  readonly usable: boolean;
  /** Whether a request awaits its answer. */
  readonly busy: boolean;
  /** Withdrawing the request takes the stream with it. */
  request(ask: Ask, reply: Reply<DrawnBlocks>): Cancel;
  /** Lets the requests that were sent be answered first. */
  end(): void;
  cancel(): void;
}

/**
 * The way to one address. It connects on first use. A call or stream that is given a `clusterId` is
 * refused by a server of any other cluster.
 */
export interface Channel {
  /** Whether its last attempt to connect failed. */
  readonly broken: boolean;
  /** Begins to connect, unless it has. Returns whether the other end has spoken. */
  connect(): boolean;
  /** Asks whether the server is serving. A probe that is cancelled reports nothing. */
  probe(report: (outcome: ProbeOutcome) => void): Cancel;
  call<Response>(
    request: UnaryRequest<Response>,
    clusterId: string | undefined,
    reply: Reply<Response>,
  ): Cancel;
  openStream(subject: StreamSubject, clusterId: string | undefined): BlockStream;
  /** Calls that have started go on to their end. Those that wait for it to connect fail. */
  close(): void;
}

/** Makes a channel to one IP address of a name. */
export type Dial = (name: Address, ip: string) => Channel;
