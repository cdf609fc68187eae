// `IdService` and `NumberService`, over any source of IDs and gapless numbers.
import { TicketdError } from "../../client/common/errors.js";
import {
  checkCount,
  MAX_BATCH_COUNT,
  MAX_BLOCKS_COUNT,
  MAX_ITEMS,
} from "../../client/common/limits.js";
import * as v1 from "../../proto/index.js";
import type { WaitLimit } from "../core/serving/wait-limit.js";
import { checkMayUse } from "./caller.js";
import type { Calls } from "./calls.js";
import { type Drawn, encodeNext, encodeNextBatch, encodeStreamBlocks } from "./encode.js";
import { type Asker, type Handler, type Handlers, type Method, methodsOf } from "./method.js";
import { checkItems, pageSizeOf } from "./requests.js";
import { ResponseBudget } from "./response-budget.js";

export type Outcome = v1.NumberEntry | TicketdError;
type Later<Request, Response> = (request: Request, asker: Asker) => Promise<Response>;

/** A server's own issuers, or the servers behind a proxy. It is handed requests within the limits. */
export interface Source {
  /** For `Next`, whose answer does not say how long the ID may be kept. */
  drawOne: Handler<v1.NextRequest, Drawn>["handle"];
  draw: Handler<v1.NextBatchRequest, Drawn>["handle"];
  nextText: Later<v1.NextBatchRequest, v1.NextTextResponse>;
  toText: Later<v1.ToTextRequest, string[]>;
  parseText: Later<v1.ParseTextRequest, v1.ParseResult[]>;
  decode: Later<v1.DecodeRequest, v1.DecodeResponse>;
  isOrdered: Later<v1.NextRequest, boolean>;
  /** An outcome for each request, in order. All are of this sequence. */
  assign: Later<{ sequence: string; requests: v1.AssignRequest[] }, Outcome[]>;
  find: Later<v1.FindNumberRequest, v1.NumberEntry>;
  last: Later<v1.LastNumberRequest, v1.NumberEntry>;
  list: Later<v1.ListNumbersRequest, v1.ListNumbersResponse>;
  /** See `Handler.isWorking`. */
  isWorking: (request: { sequence: string }) => boolean;
}

/** The most that an ID with its text weighs in an answer, and that a ledger's entry does. */
const TEXT_BYTES = 300;
const ENTRY_BYTES = 1000;

const IDS = v1.IdServiceService;
const RPCS = {
  ...IDS,
  next: { ...IDS.next, responseSerialize: encodeNext },
  nextBatch: { ...IDS.nextBatch, responseSerialize: encodeNextBatch },
  streamBlocks: { ...IDS.streamBlocks, responseSerialize: encodeStreamBlocks },
  nextBlocks: { ...IDS.nextBlocks, responseSerialize: encodeStreamBlocks },
  ...v1.NumberServiceService,
};

/** HTTP's plain route adds `keyed` to a request for IDs that came with an Idempotency-Key. */
type Maker = <Request extends { sequence: string; keyed?: boolean }, Response>(
  handle: Handler<Request, Response>["handle"],
) => Handler<Request, Response>;

export function sourceMethods(source: Source, waitLimit: WaitLimit, calls: Calls): Method[] {
  const budget = new ResponseBudget(waitLimit);
  const quick: Maker = (handle) => ({
    right: "caller",
    sequenceOf: ({ sequence }) => sequence,
    handle,
  });
  /** For a call that may wait for a round of the nodes. */
  const slow: Maker = (handle) => ({ ...quick(handle), isWorking: source.isWorking });
  const drawing: Maker = (handle) =>
    slow((request, asker) =>
      request.keyed
        ? refuseOrdered(source, request, asker).then(() => handle(request, asker))
        : handle(request, asker),
    );
  const blocks = drawing((request: v1.NextBlocksRequest, asker) => {
    checkCount(request.count, MAX_BLOCKS_COUNT);
    return source.draw(request, asker);
  });
  const handlers: Handlers<typeof RPCS> = {
    next: drawing(source.drawOne),
    nextBatch: drawing((request, asker) => {
      checkCount(request.count, MAX_BATCH_COUNT);
      const bytes = request.count * asker.call.bytesAnId;
      return budget.within(asker, bytes, () => source.draw(request, asker));
    }),
    streamBlocks: blocks,
    nextBlocks: blocks,
    nextText: drawing(({ sequence, count = 1 }, asker) => {
      checkCount(count, MAX_ITEMS);
      const nextText = () => source.nextText({ sequence, count }, asker);
      return budget.within(asker, count * TEXT_BYTES, nextText);
    }),
    toText: quick(async (request, asker) => {
      checkItems(request.ids, "ids");
      return { texts: await source.toText(request, asker) };
    }),
    parseText: quick(async (request, asker) => {
      checkItems(request.texts, "texts");
      return { results: await source.parseText(request, asker) };
    }),
    decode: quick(source.decode),
    assign: slow(async (request, asker) => {
      const [entry] = await source.assign(
        { sequence: request.sequence, requests: [request] },
        asker,
      );
      if (entry instanceof TicketdError) throw entry;
      return { entry };
    }),
    assignBatch: {
      right: "caller",
      sequenceOf: undefined,
      isWorking: ({ requests }) => requests.some(source.isWorking),
      handle: ({ requests }, asker) => assignBatch(source, requests, asker, calls),
    },
    findNumber: slow(async (request, asker) => {
      if ((request.key === undefined) === (request.number === undefined))
        throw new TicketdError("INVALID_ARGUMENT", "give exactly one of key and number");
      return { entry: await source.find(request, asker) };
    }),
    lastNumber: slow(async (request, asker) => ({ entry: await source.last(request, asker) })),
    listNumbers: slow((request, asker) => {
      const pageSize = pageSizeOf(request.pageSize);
      const list = () => source.list({ ...request, pageSize }, asker);
      return budget.within(asker, pageSize * ENTRY_BYTES, list);
    }),
  };
  return methodsOf(RPCS, handlers);
}

/** Other strategies promise only unique IDs, which a retry keeps. An ordered one's user counts on more. */
async function refuseOrdered(source: Source, { sequence }: v1.NextRequest, asker: Asker) {
  if (!(await source.isOrdered({ sequence }, asker))) return;
  throw new TicketdError(
    "WRONG_STRATEGY",
    `sequence "${sequence}" is ordered, so it cannot honour an Idempotency-Key: a retry takes another ` +
      "number. Leave the header out, or create a gapless sequence and POST to /v1/assign/NAME",
  );
}

/** Each sequence's requests go on together, and what one sequence refuses fails no other's. */
async function assignBatch(
  source: Source,
  requests: v1.AssignRequest[],
  asker: Asker,
  calls: Calls,
): Promise<v1.AssignBatchResponse> {
  checkItems(requests, "requests");
  const bySequence = new Map<string, v1.AssignRequest[]>();
  for (const request of requests) {
    const own = bySequence.get(request.sequence);
    if (own) own.push(request);
    else bySequence.set(request.sequence, [request]);
  }
  const failed = (cause: unknown): v1.AssignResult => {
    const { code, reason, message, retryAfterMs } = calls.failure(cause, asker.from);
    return { error: { code, reason, message, retryAfterMs } };
  };
  const results = new Map<v1.AssignRequest | undefined, v1.AssignResult>();
  const assignAll = async ([sequence, own]: [string, v1.AssignRequest[]]) => {
    try {
      checkMayUse(asker.from, sequence);
      for (const [at, entry] of (await source.assign({ sequence, requests: own }, asker)).entries())
        results.set(own[at], entry instanceof TicketdError ? failed(entry) : { entry });
    } catch (error) {
      const result = failed(error);
      for (const request of own) results.set(request, result);
    }
  };
  await Promise.all([...bySequence].map(assignAll));
  return { results: requests.map((request) => results.get(request) as v1.AssignResult) };
}

export function parseSuccess({ id, scope = "", period, date }: v1.ScopedId): v1.ParseResult {
  return { parsed: { id, scope: scope || undefined, period, date } };
}

/** Only what is wrong with the text itself is its result. Anything else fails the whole call. */
export function parseFailure(error: unknown): v1.ParseResult {
  if (!(error instanceof TicketdError) || error.reason !== "INVALID_ID") throw error;
  return { error: { code: error.code, reason: error.reason, message: error.message } };
}
