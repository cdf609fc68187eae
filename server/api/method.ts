// What a transport and the calls know of each other.
import { performance } from "../../client/common/real-time.js";
import type { Right } from "./auth.js";
import { ANONYMOUS, type Caller } from "./caller.js";

/** What reverse proxies add to a request. */
export const FORWARDING_HEADERS = [
  "forwarded",
  "via",
  "x-forwarded-for",
  "x-forwarded-host",
  "x-forwarded-proto",
  "x-real-ip",
];

/** One request, or one stream of them, on any transport. */
export interface Call {
  /** Turns true when nobody is left to answer. */
  readonly cancelled: boolean;
  readonly authorization: string | undefined;
  /** The cluster that the request is meant for, if it says. */
  readonly cluster: string | undefined;
  /** When the caller gives up, on `performance.now()`, if it says. */
  readonly deadlineMs?: number;
  /** Whether it shows that it came through a reverse proxy. Only an open embedded server asks. */
  readonly forwarded: boolean;
  /** If the caller asks to hear that a slow request is being worked on: how often, and how to say it. */
  readonly working?: { readonly everyMs: number; say(): void };
  /** The most that one ID weighs in the answer. */
  readonly bytesAnId: number;
  /** Tells one connection from another. */
  peer(): string;
  /** Calls back once the answer has been sent, or the caller has left. */
  onEnd(callback: () => void): void;
}

/** One request and who sent it, as the core sees them. */
export class Asker {
  readonly call: Call;
  readonly from: Caller;
  /** Whether the IDs will be cached. */
  readonly forCache: boolean;
  readonly #deadlineMs: number | undefined;

  constructor(call: Call, from: Caller, request: { forCache?: boolean; timeoutMs?: number }) {
    this.call = call;
    this.from = from;
    this.forCache = request.forCache ?? false;
    this.#deadlineMs = request.timeoutMs ? performance.now() + request.timeoutMs : undefined;
  }

  get deadlineMs(): number | undefined {
    return this.#deadlineMs ?? this.call.deadlineMs;
  }

  get cancelled(): boolean {
    return this.call.cancelled;
  }

  /** Whose share of the server it waits in. Callers with no name of their own go by connection. */
  get caller(): string {
    return this.from.scope ? this.from.name : this.call.peer();
  }

  /** For the ledger. */
  get name(): string {
    return this.from === ANONYMOUS ? "" : this.from.name;
  }
}

export interface Handler<Request, Response> {
  readonly right: Right;
  /** Where a field of the request calls for admin rights, although the method does not. */
  needsAdmin?(request: Request): boolean;
  /**
   * Whether a request that waits is best left to finish. It is if its IDs come from a round of the
   * nodes, where asking a second server skips numbers and doubles the load.
   */
  isWorking?(request: Request): boolean;
  /**
   * The sequence that the caller must be allowed to use. A handler that has none must itself leave
   * out of its answer what is not the caller's.
   */
  readonly sequenceOf: ((request: Request) => string) | undefined;
  /** It may throw as well as reject. A result that is there at once is not wrapped in a promise. */
  handle(request: Request, asker: Asker): Response | Promise<Response>;
}

/** The handler of a request that has its sequence in `name`. */
export function named<Request extends { name: string }, Response>(
  right: Right,
  handle: Handler<Request, Response>["handle"],
): Handler<Request, Response> {
  return { right, sequenceOf: ({ name }) => name, handle };
}

/** An RPC as ts-proto describes it. */
interface Rpc<Request = object, Response = unknown> {
  readonly path: string;
  readonly requestStream: boolean;
  requestDeserialize(bytes: Buffer): Request;
  responseSerialize(response: Response): Buffer;
}

/** A handler for each RPC of a generated service, under the RPC's key. */
export type Handlers<Service> = {
  [Key in keyof Service]: Service[Key] extends Rpc<infer Request, infer Response>
    ? Handler<Request, Response>
    : never;
};

/** A row of the one table that every transport serves. */
export interface Method extends Handler<object, unknown>, Rpc {
  /** Such as "ticketd.v1.IdService". */
  readonly service: string;
  /** Such as "NextBatch". */
  readonly name: string;
}

export function methodsOf<Key extends string>(
  rpcs: Record<Key, Rpc>,
  handlers: Record<NoInfer<Key>, Handler<never, unknown>>,
): Method[] {
  return (Object.keys(rpcs) as Key[]).map((key) => {
    const [rpc, handler] = [rpcs[key], handlers[key]];
    const [, service = "", name = ""] = rpc.path.split("/");
    return { service, name, ...rpc, ...(handler as Handler<object, unknown>) };
  });
}

export function rightFor(method: Method, request: object): Right {
  return method.needsAdmin?.(request) ? "admin" : method.right;
}
