import type { Context } from "@opentelemetry/api";
import type { TicketdError } from "../common/errors.js";
import type { Cancel, Channel, Reply } from "./channel.js";
import type { Link } from "./link.js";

/** What failover needs to know of a request. */
export interface Request<T> {
  /** A second answer would waste much, so a server must be silent, not just slow, to be passed by. */
  readonly costly?: boolean;
  /** Its answer ties the client to its cluster, and is void if the process was stopped meanwhile. */
  readonly givesIds?: boolean;
  /** A server that has reached no node, and so names no cluster, may answer it. */
  readonly needsNoCluster?: boolean;
  /** How long a server that says it is working is then left in peace. On a stream it says so again. */
  readonly patienceMs?: number;
  /** The trace that its gRPC calls belong to. */
  readonly context?: Context;
  /** Sends it to one server. */
  readonly send: (link: Link, channel: Channel, reply: Reply<T>) => Cancel;
  /** False once every caller has left. */
  isWanted(): boolean;
  /** For an answer in parts: takes those that are final, and gives the error of one that is not. */
  takeParts?(value: T): TicketdError | undefined;
  succeed(value: T): void;
  fail(error: TicketdError): void;
}
