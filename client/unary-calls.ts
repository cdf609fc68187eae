import type { MethodDefinition } from "@grpc/grpc-js";
import { Call, type CallOptions, Deadlines } from "./batching/call.js";
import type { TicketdError } from "./common/errors.js";
import { HedgedRequest } from "./failover/hedged-request.js";
import type { ServerPicker } from "./failover/server-picker.js";
import { errorOf } from "./grpc/status.js";

/** Makes calls of one request and one response, with the same failover as IDs get. */
export class UnaryCalls {
  readonly #picker: ServerPicker;
  readonly #timeoutMs: number;
  readonly #open = new Set<Call<never>>();
  #closed: TicketdError | undefined;

  constructor(picker: ServerPicker, timeoutMs: number) {
    this.#picker = picker;
    this.#timeoutMs = timeoutMs;
  }

  async call<Request, Response>(
    { path, requestSerialize, responseDeserialize }: MethodDefinition<Request, Response>,
    request: Request,
    options: CallOptions | undefined,
  ): Promise<Response> {
    if (this.#closed) throw this.#closed;
    // Encoded once and here, so that a request which cannot be is not held against a server.
    const bytes = requestSerialize(request);
    let release = () => undefined;
    try {
      return await new Promise<Response>((resolve, reject) => {
        const call = new Call(resolve, reject, this.#timeoutMs, options);
        const hedged = new HedgedRequest<Response>(this.#picker, {
          send({ access }, channel, reply) {
            const sent = channel.makeUnaryRequest(
              path,
              () => bytes,
              responseDeserialize,
              request,
              access.metadata,
              (error, response) =>
                error ? reply.fail(errorOf(error)) : reply.succeed(response as Response),
            );
            return () => sent.cancel();
          },
          isWanted: () => !call.settled,
          succeed: (response) => call.succeed(response),
          fail: (error) => call.fail(error),
        });
        const deadline = new Deadlines(
          () => [call],
          () => hedged.describe(),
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
