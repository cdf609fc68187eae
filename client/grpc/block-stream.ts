import type { Client as Channel, ClientDuplexStream, StatusObject } from "@grpc/grpc-js";
import {
  IdServiceService,
  type StreamBlocksRequest,
  type StreamBlocksResponse,
} from "../../proto/index.js";
import { countOf } from "../common/blocks/block.js";
import { TicketdError } from "../common/errors.js";
import type { Reply } from "../failover/hedged-request.js";
import type { Connection } from "../failover/connection.js";
import { errorOf } from "./status.js";

/** A connection carries 1,000 calls. Past this many, streams are not kept for the next request. */
const MAX_KEPT_STREAMS = 500;
/** How long a server gets to confirm the end of a stream. A frozen one never does. */
const END_TIMEOUT_MS = 500;

const { path, requestSerialize, responseDeserialize } = IdServiceService.streamBlocks;
const ignore = () => undefined;

/** A stream's requests are often alike, and the generated encoder allocates a buffer for each. */
function rememberingLast(): typeof requestSerialize {
  let last: (StreamBlocksRequest & { bytes: Buffer }) | undefined;
  return (request) => {
    if (last?.count !== request.count || last.sequence !== request.sequence) {
      last = { ...request, bytes: requestSerialize(request) };
    }
    return last.bytes;
  };
}

/** One `StreamBlocks` call to one server, which answers its requests in order. */
export class BlockStream {
  readonly channel: Channel;
  /** False once it has ended, for whatever reason. */
  usable = true;
  /** Set by each request, and cleared by whoever looks for idle streams. */
  used = true;
  readonly #server: Connection;
  readonly #call: ClientDuplexStream<StreamBlocksRequest, StreamBlocksResponse>;
  #pending: { count: number; reply: Reply<StreamBlocksResponse> }[] = [];
  #cancelled = false;
  #answered = false;
  #endTimer: NodeJS.Timeout | undefined;

  constructor(server: Connection, channel: Channel) {
    this.channel = channel;
    this.#server = server;
    server.openStreams++;
    const { metadata } = server.access;
    this.#call = channel.makeBidiStreamRequest(
      path,
      rememberingLast(),
      responseDeserialize,
      metadata,
    );
    this.#call.on("data", (response: StreamBlocksResponse) => this.#receive(response));
    this.#call.on("error", ignore).on("status", (status: StatusObject) => {
      server.openStreams--;
      clearTimeout(this.#endTimer);
      this.usable = false;
      const details = status.details || "the stream ended without an answer";
      for (const [at, { reply }] of this.#pending.splice(0).entries()) {
        const own = at === 0 && !this.#cancelled;
        const doubt = own ? (this.#answered ? "stale" : undefined) : "bystander";
        reply.fail(errorOf({ ...status, details }), doubt);
      }
    });
  }

  /** Returns a function that withdraws the request, which takes the stream with it. */
  request(request: StreamBlocksRequest, reply: Reply<StreamBlocksResponse>): () => void {
    this.used = true;
    this.#pending.push({ count: request.count, reply });
    this.#call.write(request);
    return () => {
      this.#pending = this.#pending.filter((other) => other.reply !== reply);
      this.cancel();
    };
  }

  get busy(): boolean {
    return this.#pending.length > 0;
  }

  /** Not a reset: a server drops a connection that resets streams by the thousand. */
  end(): void {
    if (!this.usable) return;
    this.usable = false;
    this.#call.end();
    this.#endTimer = setTimeout(this.cancel, END_TIMEOUT_MS).unref();
  }

  readonly cancel = (): void => {
    this.usable = false;
    this.#cancelled = true;
    this.#call.cancel();
  };

  #receive(response: StreamBlocksResponse): void {
    if (this.#cancelled) return;
    const { count: asked, reply } = this.#pending.shift() ?? {};
    const sound =
      countOf(response.blocks) === asked &&
      response.blocks.every(({ first, step, count }) => first > 0n && step > 0n && count > 0);
    if (reply && sound) {
      this.#answered = true;
      if (this.#server.openStreams > MAX_KEPT_STREAMS) this.end();
      reply.succeed(response);
    } else {
      this.cancel();
      reply?.fail(new TicketdError("INTERNAL", "its answer does not hold the IDs asked for"));
    }
  }
}
