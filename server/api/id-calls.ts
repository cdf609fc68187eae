// `IdService`, over any source of IDs.
import { TicketdError } from "../../client/common/errors.js";
import {
  checkCount,
  MAX_BATCH_COUNT,
  MAX_BLOCKS_COUNT,
  MAX_ITEMS,
} from "../../client/common/limits.js";
import * as v1 from "../../proto/index.js";
import { Asker } from "./asker.js";
import { type Drawn, encodeStreamBlocks, encodeNext, encodeNextBatch } from "./encode.js";
import { type Handler, type Handlers, type Method, methodsOf } from "./method.js";
import { checkItems } from "./requests.js";
import type { ResponseBudget } from "./response-budget.js";

/** A server's own issuers, or the servers behind a proxy. */
export interface IdSource {
  /** For `Next`, whose answer does not say how long the ID may be kept. */
  drawOne(sequence: string, asker: Asker): Drawn | Promise<Drawn>;
  draw(sequence: string, count: number, asker: Asker): Drawn | Promise<Drawn>;
  nextText(sequence: string, count: number, asker: Asker): Promise<v1.NextTextResponse>;
  toText(request: v1.ToTextRequest, asker: Asker): Promise<string[]>;
  parseText(request: v1.ParseTextRequest, asker: Asker): Promise<v1.ParseResult[]>;
  decode(sequence: string, id: bigint, asker: Asker): Promise<v1.DecodeResponse>;
  isOrdered(sequence: string, asker: Asker): Promise<boolean>;
  /** See `Handler.isWorking`. */
  isWorking(sequence: string): boolean;
}

/** The most that an ID with its text weighs in an answer. */
const TEXT_BYTES = 300;

const RPCS = v1.IdServiceService;
const SERVICE = {
  ...RPCS,
  next: { ...RPCS.next, responseSerialize: encodeNext },
  nextBatch: { ...RPCS.nextBatch, responseSerialize: encodeNextBatch },
  streamBlocks: { ...RPCS.streamBlocks, responseSerialize: encodeStreamBlocks },
  nextBlocks: { ...RPCS.nextBlocks, responseSerialize: encodeStreamBlocks },
};

/** HTTP's plain route adds `keyed` to a request that came with an Idempotency-Key. */
interface DrawRequest {
  readonly sequence: string;
  readonly keyed?: boolean;
}

export function idMethods(source: IdSource, budget: ResponseBudget): Method[] {
  const ofSequence = {
    right: "caller",
    sequenceOf: ({ sequence }: { sequence: string }) => sequence,
  } as const;
  const drawing = <Request extends DrawRequest, Response>(
    handle: Handler<Request, Response>["handle"],
  ): Handler<Request, Response> => ({
    ...ofSequence,
    isWorking: ({ sequence }) => source.isWorking(sequence),
    handle: (request, call, caller) =>
      request.keyed
        ? refuseOrdered(source, request.sequence, new Asker(call, caller)).then(() =>
            handle(request, call, caller),
          )
        : handle(request, call, caller),
  });
  const blocks = drawing((request: v1.StreamBlocksRequest, call, caller) => {
    checkCount(request.count, MAX_BLOCKS_COUNT);
    return source.draw(request.sequence, request.count, new Asker(call, caller, request));
  });
  const handlers: Handlers<typeof SERVICE> = {
    next: drawing(({ sequence }, call, caller) =>
      source.drawOne(sequence, new Asker(call, caller)),
    ),
    nextBatch: drawing(({ sequence, count }, call, caller) => {
      checkCount(count, MAX_BATCH_COUNT);
      const asker = new Asker(call, caller);
      return budget.within(asker, count * call.bytesAnId, () =>
        source.draw(sequence, count, asker),
      );
    }),
    streamBlocks: blocks,
    nextBlocks: blocks,
    nextText: drawing(({ sequence, count = 1, timeoutMs }, call, caller) => {
      checkCount(count, MAX_ITEMS);
      const asker = new Asker(call, caller, { timeoutMs });
      return budget.within(asker, count * TEXT_BYTES, () =>
        source.nextText(sequence, count, asker),
      );
    }),
    toText: {
      ...ofSequence,
      async handle(request, call, caller) {
        checkItems(request.ids, "ids");
        return { texts: await source.toText(request, new Asker(call, caller)) };
      },
    },
    parseText: {
      ...ofSequence,
      async handle(request, call, caller) {
        checkItems(request.texts, "texts");
        return { results: await source.parseText(request, new Asker(call, caller)) };
      },
    },
    decode: {
      ...ofSequence,
      handle: ({ sequence, id }, call, caller) =>
        source.decode(sequence, id, new Asker(call, caller)),
    },
  };
  return methodsOf(SERVICE, handlers);
}

/** Other strategies promise only unique IDs, which a retry keeps. An ordered one's user counts on more. */
async function refuseOrdered(source: IdSource, sequence: string, asker: Asker): Promise<void> {
  if (!(await source.isOrdered(sequence, asker))) return;
  throw new TicketdError(
    "WRONG_STRATEGY",
    `sequence "${sequence}" is ordered, so it cannot honour an Idempotency-Key: a retry takes another ` +
      "number. Leave the header out, or create a gapless sequence and POST to /v1/assign/NAME",
  );
}

export function parseSuccess({ id, scope = "", period, date }: v1.ScopedId): v1.ParseResult {
  return { parsed: { id, scope: scope || undefined, period, date } };
}

/** Only what is wrong with the text itself is its result. Anything else fails the whole call. */
export function parseFailure(error: unknown): v1.ParseResult {
  if (!(error instanceof TicketdError) || error.reason !== "INVALID_ID") throw error;
  return { error: { code: error.code, reason: error.reason, message: error.message } };
}
