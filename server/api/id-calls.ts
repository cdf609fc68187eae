// `IdService`, over any source of IDs.
import type { Block } from "../../client/common/blocks/block.js";
import { checkCount, MAX_BATCH_COUNT, MAX_BLOCKS_COUNT } from "../../client/common/limits.js";
import * as v1 from "../../proto/index.js";
import type { WaitLimit } from "../core/serving/wait-limit.js";
import { encodeNext, encodeNextBatch, encodeStreamBlocks } from "./encode.js";
import { type Call, type Handler, type Method, methodsOf } from "./method.js";
import { ResponseBudget } from "./response-budget.js";

/** The answer of the three calls that draw. Each transport writes its own form straight from it. */
export interface Drawn {
  readonly blocks: readonly Block[];
  readonly maxAgeMs: number;
  readonly ordered?: boolean;
  readonly maxCached?: number;
}

export interface IdSource {
  readonly waitLimit: WaitLimit;
  /** For `Next`, whose answer does not say how long the ID may be kept. */
  drawOne(sequence: string, call: Call): Drawn | Promise<Drawn>;
  draw(sequence: string, count: number, call: Call): Drawn | Promise<Drawn>;
  decode(sequence: string, id: bigint): Promise<v1.DecodeResponse>;
}

/** An answer this small weighs less than the call that carries it. */
const SMALL_BYTES = 8000;

const { next, nextBatch, streamBlocks, decode } = v1.IdServiceService;
const SERVICE = {
  next: { ...next, responseSerialize: encodeNext },
  nextBatch: { ...nextBatch, responseSerialize: encodeNextBatch },
  streamBlocks: { ...streamBlocks, responseSerialize: encodeStreamBlocks },
  decode,
};

interface IdHandlers {
  next: Handler<v1.NextRequest, Drawn>;
  nextBatch: Handler<v1.NextBatchRequest, Drawn>;
  streamBlocks: Handler<v1.StreamBlocksRequest, Drawn>;
  decode: Handler<v1.DecodeRequest, v1.DecodeResponse>;
}

const sequenceOf = ({ sequence }: { sequence: string }) => sequence;

export function idMethods(source: IdSource): Method[] {
  const budget = new ResponseBudget(source.waitLimit);
  const handlers: IdHandlers = {
    next: {
      right: "caller",
      sequenceOf,
      handle: ({ sequence }, call) => source.drawOne(sequence, call),
    },
    nextBatch: {
      right: "caller",
      sequenceOf,
      handle({ sequence, count }, call) {
        checkCount(count, MAX_BATCH_COUNT);
        const bytes = count * call.bytesAnId;
        const room = bytes > SMALL_BYTES ? budget.hold(call, bytes) : undefined;
        const draw = () => source.draw(sequence, count, call);
        return room ? room.then(draw) : draw();
      },
    },
    streamBlocks: {
      right: "caller",
      sequenceOf,
      handle({ sequence, count }, call) {
        checkCount(count, MAX_BLOCKS_COUNT);
        return source.draw(sequence, count, call);
      },
    },
    decode: {
      right: "caller",
      sequenceOf,
      handle: ({ sequence, id }) => source.decode(sequence, id),
    },
  };
  return methodsOf(SERVICE, handlers);
}
