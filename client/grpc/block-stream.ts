import type { Client, ClientDuplexStream, Metadata, StatusObject } from "@grpc/grpc-js";
import { IdServiceService, type StreamBlocksResponse } from "../../proto/index.js";
import { countOf, type DrawnBlocks } from "../common/blocks/block.js";
import { TicketdError } from "../common/errors.js";
import { clearTimeout, setTimeout } from "../common/real-time.js";
import type {
  Ask,
  BlockStream,
  Cancel,
  Channel,
  Doubt,
  Reply,
  StreamSubject,
} from "../failover/channel.js";
import type { Access } from "./access.js";
import { clusterIdIn, errorOf } from "./status.js";

/** A connection carries 1,000 calls. Past this many, streams are not kept for the next request. */
const MAX_KEPT_STREAMS = 500;
/** How long a server gets to confirm the end of a stream. A frozen one never does. */
const END_TIMEOUT_MS = 500;

const { path, requestSerialize, responseDeserialize } = IdServiceService.streamBlocks;
const ignore = () => undefined;

/** What a stream needs of its channel. */
interface StreamHost extends Channel {
  readonly client: Client;
  readonly access: Access;
  openStreams: number;
}

/** It keeps the last request: they are often alike, and the generated encoder allocates for each. */
function encoderFor(subject: StreamSubject): (ask: Ask) => Buffer {
  let last: (Ask & { bytes: Buffer }) | undefined;
  return (ask) => {
    if (last?.count !== ask.count || last.timeoutMs !== ask.timeoutMs) {
      last = { ...ask, bytes: requestSerialize({ ...subject, ...ask }) };
    }
    return last.bytes;
  };
}

function holdsExactly({ blocks }: DrawnBlocks, asked: number): boolean {
  return (
    countOf(blocks) === asked &&
    blocks.every(({ first, step, count }) => first > 0n && step > 0n && count > 0)
  );
}

/** One `StreamBlocks` call. */
export class GrpcBlockStream implements BlockStream {
  readonly channel: StreamHost;
  usable = true;
  readonly #call: ClientDuplexStream<Ask, StreamBlocksResponse>;
  /** The requests that await an answer, oldest first. */
  #pending: { count: number; reply: Reply<DrawnBlocks> }[] = [];
  #clusterId: string | undefined;
  #cancelled = false;
  #answered = false;
  #endTimer: NodeJS.Timeout | undefined;

  constructor(channel: StreamHost, subject: StreamSubject, expectedCluster: string | undefined) {
    this.channel = channel;
    channel.openStreams++;
    this.#call = channel.client.makeBidiStreamRequest(
      path,
      encoderFor(subject),
      responseDeserialize,
      channel.access.metadataFor(expectedCluster),
    );
    this.#call.on("metadata", (headers: Metadata) => (this.#clusterId = clusterIdIn(headers)));
    this.#call.on("data", (response: StreamBlocksResponse) => this.#receive(response));
    this.#call.on("error", ignore).on("status", (status: StatusObject) => this.#ended(status));
  }

  get busy(): boolean {
    return this.#pending.length > 0;
  }

  request(ask: Ask, reply: Reply<DrawnBlocks>): Cancel {
    this.#pending.push({ count: ask.count, reply });
    this.#call.write(ask);
    return () => {
      this.#pending = this.#pending.filter((other) => other.reply !== reply);
      this.cancel();
    };
  }

  /** Not a reset: a server drops a connection that resets streams by the thousand. */
  end(): void {
    if (!this.usable) return;
    this.usable = false;
    this.#call.end();
    this.#cancelUnlessEnded();
  }

  cancel(): void {
    this.usable = false;
    this.#cancelled = true;
    this.#call.cancel();
  }

  #cancelUnlessEnded(): void {
    if (this.usable || this.busy) return;
    this.#endTimer ??= setTimeout(() => this.cancel(), END_TIMEOUT_MS).unref();
  }

  #receive(response: StreamBlocksResponse): void {
    // Answers are matched to requests by their order, which a withdrawn request has upset.
    if (this.#cancelled) return;
    if (response.working) {
      for (const { reply } of this.#pending) reply.working();
      return;
    }
    const request = this.#pending.shift();
    if (request && holdsExactly(response, request.count)) {
      this.#answered = true;
      if (this.channel.openStreams > MAX_KEPT_STREAMS) this.end();
      this.#cancelUnlessEnded();
      request.reply.succeed(response, this.#clusterId);
    } else {
      this.cancel();
      request?.reply.fail(
        new TicketdError("INTERNAL", "its answer does not hold the IDs asked for"),
      );
    }
  }

  #ended(status: StatusObject): void {
    this.channel.openStreams--;
    clearTimeout(this.#endTimer);
    this.usable = false;
    const details = status.details || "the stream ended without an answer";
    const clusterId = clusterIdIn(status.metadata);
    for (const [place, { reply }] of this.#pending.splice(0).entries()) {
      reply.fail(
        errorOf({ ...status, details }, this.channel.access.tls),
        clusterId,
        this.#doubtAt(place),
      );
    }
  }

  /** The stream's status answers only the first request in line. */
  #doubtAt(place: number): Doubt | undefined {
    if (place > 0 || this.#cancelled) return "bystander";
    return this.#answered ? "stale" : undefined;
  }
}
