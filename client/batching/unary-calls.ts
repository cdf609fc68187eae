import { AdminServiceService } from "../../proto/index.js";
import type { TicketdError } from "../common/errors.js";
import type { Since } from "../common/reasons.js";
import { HedgedRequest } from "../failover/hedged-request.js";
import type { ServerPicker } from "../failover/server-picker.js";
import { Deadlines } from "./deadlines.js";
import { type CallOptions, PendingCall } from "./pending-call.js";

/** A method of a generated service definition. */
export interface UnaryMethod<Request, Response> {
  readonly path: string;
  readonly requestSerialize: (request: Request) => Buffer;
  readonly responseDeserialize: (bytes: Buffer) => Response;
}

/** Makes calls of one request and one response, with the same failover as IDs get. */
export class UnaryCalls {
  readonly #picker: ServerPicker;
  readonly #timeoutMs: number;
  readonly #open = new Set<PendingCall<never>>();
  #closed: TicketdError | undefined;

  constructor(picker: ServerPicker, timeoutMs: number) {
    this.#picker = picker;
    this.#timeoutMs = timeoutMs;
  }

  /** `since` keeps the request from servers of earlier releases, which would drop some of its fields. */
  async call<Request extends object, Response>(
    { path, requestSerialize, responseDeserialize: decode }: UnaryMethod<Request, Response>,
    request: Request,
    options: CallOptions | undefined,
    since?: Since,
  ): Promise<Response> {
    if (this.#closed) throw this.#closed;
    // Encoded once and here, so that a request which cannot be is not held against a server.
    const encoded = { path, bytes: requestSerialize(request), decode, since };
    const method = path.slice(path.lastIndexOf("/") + 1);
    const { guard } = this.#picker.failover.list;
    let release = () => undefined;
    try {
      return await new Promise<Response>((resolve, reject) => {
        const kind = { method, timeoutMs: this.#timeoutMs };
        const call = new PendingCall(resolve, reject, kind, options);
        const hedged = new HedgedRequest<Response>(this.#picker, {
          patienceMs: call.timeoutMs / 2,
          needsNoCluster: path === AdminServiceService.getStatus.path,
          context: call.context,
          send: (link, channel, reply) => channel.call(encoded, guard.expectedOf(link), reply),
          isWanted: () => !call.settled,
          succeed: (response) => call.succeed(response),
          fail: (error) => call.fail(error),
        });
        const deadline = new Deadlines(
          () => [call],
          () => hedged.firmRefusal() ?? hedged.describe(),
        );
        release = () => {
          deadline.stop();
          hedged.cancel();
          this.#open.delete(call);
        };
        this.#open.add(call);
        deadline.watch(call.deadlineMs);
        hedged.start();
      });
    } finally {
      release();
    }
  }

  close(error: TicketdError): void {
    this.#closed = error;
    for (const call of this.#open) call.fail(error);
  }
}
