import type { Client as Channel, ClientDuplexStream, StatusObject } from "@grpc/grpc-js";
import {
  IdServiceService,
  type StreamBlocksRequest,
  type StreamBlocksResponse,
} from "../proto/index.js";
import { countOf } from "./blocks/block.js";
import { TicketdError } from "./errors.js";
import type { Reply } from "./failover/race.js";
import type { Server } from "./failover/server.js";
import { errorOf } from "./failover/status.js";

/** A connection carries 1,000 calls. Past this many, streams are not kept for the next request. */
const MAX_KEPT_STREAMS = 500;
/** How long a server gets to confirm the end of a stream. A frozen one never does. */
const END_TIMEOUT_MS = 500;

const { path, requestSerialize, responseDeserialize } = IdServiceService.streamBlocks;
const ignore = () => undefined;

/** One `StreamBlocks` call to one server, with at most one request unanswered. */
export class BlockStream {
  readonly channel: Channel;
  /** False once it has ended, for whatever reason. */
  usable = true;
  /** Set by each request, and cleared by whoever looks for idle streams. */
  used = true;
  readonly #server: Server;
  readonly #call: ClientDuplexStream<StreamBlocksRequest, StreamBlocksResponse>;
  #reply: Reply<StreamBlocksResponse> | undefined;
  #count = 0;
  #answered = false;
  #endTimer: NodeJS.Timeout | undefined;

  constructor(server: Server, channel: Channel) {
    this.channel = channel;
    this.#server = server;
    server.openStreams++;
    const { metadata } = server.access;
    this.#call = channel.makeBidiStreamRequest(
      path,
      requestSerialize,
      responseDeserialize,
      metadata,
    );
    this.#call.on("data", (response: StreamBlocksResponse) => this.#receive(response));
    this.#call.on("error", ignore).on("status", (status: StatusObject) => {
      server.openStreams--;
      clearTimeout(this.#endTimer);
      this.usable = false;
      const details = status.details || "the stream ended without an answer";
      this.#take()?.fail(errorOf({ ...status, details }), this.#answered);
    });
  }

  request(request: StreamBlocksRequest, reply: Reply<StreamBlocksResponse>): void {
    this.used = true;
    this.#reply = reply;
    this.#count = request.count;
    this.#call.write(request);
  }

  get busy(): boolean {
    return this.#reply !== undefined;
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
    this.#reply = undefined;
    this.#call.cancel();
  };

  #receive(response: StreamBlocksResponse): void {
    const reply = this.#take();
    const sound =
      countOf(response.blocks) === this.#count &&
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

  #take(): Reply<StreamBlocksResponse> | undefined {
    const reply = this.#reply;
    this.#reply = undefined;
    return reply;
  }
}
