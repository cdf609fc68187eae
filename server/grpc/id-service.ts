import type { Server } from "@grpc/grpc-js";
import { decodeSnowflake } from "../../client/codec/index.js";
import { totalBits } from "../../client/codec/layout.js";
import { TicketdError } from "../../client/common/errors.js";
import { checkCount, MAX_BATCH_COUNT, MAX_BLOCKS_COUNT } from "../../client/common/limits.js";
import {
  type DecodeRequest,
  type DecodeResponse,
  IdServiceService,
  type NextBatchRequest,
  type NextRequest,
  type StreamBlocksRequest,
} from "../../proto/index.js";
import type { Draw, Issuer } from "../core/serving/issuer.js";
import { type Calls, tolerant } from "./calls.js";
import { encodeNext, encodeNextBatch, encodeStreamBlocks } from "../api/encode.js";
import { ResponseBudget } from "../api/response-budget.js";
import type { Streams } from "./streams.js";

/** A batch this small weighs less than the call that carries it. */
const SMALL_BATCH = 1000;

export function addIdService(
  server: Server,
  { issuer, calls, streams }: { issuer: Issuer; calls: Calls; streams: Streams },
): void {
  const budget = new ResponseBudget(issuer.waitLimit);
  const { next, nextBatch, streamBlocks, decode } = IdServiceService;
  const service = {
    next: { ...tolerant(next), responseSerialize: encodeNext },
    nextBatch: { ...tolerant(nextBatch), responseSerialize: encodeNextBatch },
    streamBlocks: { ...tolerant(streamBlocks), responseSerialize: encodeStreamBlocks },
    decode: tolerant(decode),
  };
  server.addService(service, {
    next: calls.unary<NextRequest, Draw>("Next", "caller", ({ sequence }, call) =>
      issuer.draw(sequence, 1, call),
    ),
    nextBatch: calls.unary<NextBatchRequest, Draw>("NextBatch", "caller", (request, call) => {
      const { sequence, count } = request;
      checkCount(count, MAX_BATCH_COUNT);
      const room = count > SMALL_BATCH ? budget.hold(call, 8 * count) : undefined;
      const draw = () => issuer.draw(sequence, count, call);
      return room ? room.then(draw) : draw();
    }),
    streamBlocks: streams.inTurn<StreamBlocksRequest, Draw>("StreamBlocks", (request, call) => {
      checkCount(request.count, MAX_BLOCKS_COUNT);
      return issuer.draw(request.sequence, request.count, call);
    }),
    decode: calls.unary("Decode", "caller", (request: DecodeRequest) => decodeId(issuer, request)),
  });
}

async function decodeId(issuer: Issuer, { sequence, id }: DecodeRequest): Promise<DecodeResponse> {
  const definition = await issuer.definitionOf(sequence);
  if (definition.strategy !== "snowflake") {
    throw new TicketdError(
      "WRONG_STRATEGY",
      `sequence "${sequence}" is auto-increment, so its IDs have no fields to decode`,
    );
  }
  const max = 2n ** BigInt(totalBits(definition.bits)) - 1n;
  if (id < 1n || id > max) {
    throw new TicketdError("INVALID_ID", `id must be from 1 to ${max} in this layout; got ${id}`);
  }
  return decodeSnowflake(id, { epochMs: definition.epochMs, bits: definition.bits });
}
