// `NumberService`, over any source of gapless numbers.
import { TicketdError } from "../../client/common/errors.js";
import * as v1 from "../../proto/index.js";
import { Asker } from "./asker.js";
import { checkMayUse } from "./caller.js";
import type { Calls } from "./calls.js";
import { type Handlers, type Method, methodsOf } from "./method.js";
import { checkItems, pageSizeOf } from "./requests.js";
import type { ResponseBudget } from "./response-budget.js";

export type Outcome = v1.NumberEntry | TicketdError;

/** A server's own rounds, or the servers behind a proxy. */
export interface NumberSource {
  /** An outcome for each request, in order. All are of this sequence. */
  assign(sequence: string, requests: v1.AssignRequest[], asker: Asker): Promise<Outcome[]>;
  find(request: v1.FindNumberRequest, asker: Asker): Promise<v1.NumberEntry>;
  last(request: v1.LastNumberRequest, asker: Asker): Promise<v1.NumberEntry>;
  list(request: v1.ListNumbersRequest, asker: Asker): Promise<v1.ListNumbersResponse>;
  /** See `Handler.isWorking`. */
  isWorking(sequence: string): boolean;
}

/** The most that an entry weighs in an answer. */
const ENTRY_BYTES = 1000;

export function numberMethods(
  source: NumberSource,
  budget: ResponseBudget,
  calls: Calls,
): Method[] {
  const ofSequence = {
    right: "caller",
    sequenceOf: ({ sequence }: { sequence: string }) => sequence,
    isWorking: ({ sequence }: { sequence: string }) => source.isWorking(sequence),
  } as const;
  const handlers: Handlers<v1.NumberServiceService> = {
    assign: {
      ...ofSequence,
      async handle(request, call, caller) {
        const [entry] = await source.assign(request.sequence, [request], new Asker(call, caller));
        if (entry instanceof TicketdError) throw entry;
        return { entry };
      },
    },
    assignBatch: {
      right: "caller",
      sequenceOf: undefined,
      isWorking: ({ requests }) => requests.some(ofSequence.isWorking),
      async handle({ requests, timeoutMs }, call, caller) {
        checkItems(requests, "requests");
        const asker = new Asker(call, caller, { timeoutMs });
        return { results: await assignBatch(source, requests, asker, calls) };
      },
    },
    findNumber: {
      ...ofSequence,
      async handle(request, call, caller) {
        if ((request.key === undefined) === (request.number === undefined))
          throw new TicketdError("INVALID_ARGUMENT", "give exactly one of key and number");
        return { entry: await source.find(request, new Asker(call, caller)) };
      },
    },
    lastNumber: {
      ...ofSequence,
      handle: async (request, call, caller) => ({
        entry: await source.last(request, new Asker(call, caller)),
      }),
    },
    listNumbers: {
      ...ofSequence,
      handle(request, call, caller) {
        const [pageSize, asker] = [pageSizeOf(request.pageSize), new Asker(call, caller)];
        const list = () => source.list({ ...request, pageSize }, asker);
        return budget.within(asker, pageSize * ENTRY_BYTES, list);
      },
    },
  };
  return methodsOf(v1.NumberServiceService, handlers);
}

/** Each sequence's requests go on together, and what one sequence refuses fails no other's. */
async function assignBatch(
  source: NumberSource,
  requests: v1.AssignRequest[],
  asker: Asker,
  calls: Calls,
): Promise<v1.AssignResult[]> {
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
      for (const [at, entry] of (await source.assign(sequence, own, asker)).entries())
        results.set(own[at], entry instanceof TicketdError ? failed(entry) : { entry });
    } catch (error) {
      const result = failed(error);
      for (const request of own) results.set(request, result);
    }
  };
  await Promise.all([...bySequence].map(assignAll));
  return requests.map((request) => results.get(request) as v1.AssignResult);
}
