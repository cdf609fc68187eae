import type { Acceptor, Cursor, LedgerState, Stored } from "../core/protocol/acceptor.js";
import type { Answer, Receipt, Refusal } from "../core/protocol/node.js";
import {
  headFromWire,
  proposalToWire,
  questionToWire,
  reportsFromWire,
  storedBatchFromWire,
  storedBatchToWire,
  textFromWire,
  textToWire,
  type WireHead,
  type WireReports,
  type WireStoredBatch,
} from "./ledger-wire.js";
import { isMissingObject } from "./sqlstate.js";
import type { Wire } from "./wire.js";

/** Runs one of the functions in migrations/functions/. */
type Call = <T>(name: string, request: object) => Promise<T>;

interface Receipted {
  readonly receipt: Wire<Receipt>;
}

const receiptOf = ({ receipt }: Receipted) => ({ ...receipt, mark: BigInt(receipt.mark) });

const conflictsOf = ({ conflicts }: Stored) => conflicts.map(textFromWire);

const withScope = <T extends { scope: string }>(of: T) => ({ ...of, scope: textToWire(of.scope) });

/** The functions of migrations/functions/ledger_*.sql. */
export function sqlAcceptor(call: Call): Acceptor {
  const ask = async <T>(name: string, request: object, fromWire: (wire: never) => T): Answer<T> => {
    const answer = await call<object>(name, request);
    return "refused" in answer ? (answer as Refusal) : fromWire(answer as never);
  };
  return {
    promise: (request) =>
      ask(
        "promise",
        { ...request, questions: request.questions.map(questionToWire) },
        (wire: WireReports & Receipted) => ({ ...reportsFromWire(wire), receipt: receiptOf(wire) }),
      ),
    accept: (request) =>
      ask(
        "accept",
        { ...request, proposals: request.proposals.map(proposalToWire) },
        (wire: { outbid: string[] } & Stored & Receipted) => ({
          outbid: wire.outbid.map(textFromWire),
          conflicts: conflictsOf(wire),
          receipt: receiptOf(wire),
        }),
      ),
    settle: (request) =>
      ask(
        "settle",
        { ...request, decided: request.decided.map(withScope) },
        (wire: Stored & Receipted) => ({
          conflicts: conflictsOf(wire),
          receipt: receiptOf(wire),
        }),
      ),
    readUnsettled: ({ after, limit }) =>
      ask(
        "read_unsettled",
        { after: after && withScope(after), limit },
        (wire: { unsettled: [string, string][] }) => ({
          unsettled: wire.unsettled.map(([sequence, scope]) => ({
            sequence,
            scope: textFromWire(scope),
          })),
        }),
      ),
    readFullest: (request) =>
      ask("read_fullest", request, (wire: { fullest: [string, string, string, string][] }) => ({
        fullest: wire.fullest.map(([sequence, scope, period, number]) => ({
          sequence,
          scope: textFromWire(scope),
          period,
          number: BigInt(number),
        })),
      })),
    readScopes: (request) =>
      ask(
        "read_scopes",
        { ...request, questions: request.questions.map(questionToWire) },
        reportsFromWire,
      ),
    readHeads: (request) =>
      ask(
        "read_heads",
        "scopes" in request
          ? { ...request, scopes: request.scopes.map(textToWire) }
          : { ...request, from: textToWire(request.from) },
        (wire: { heads: WireHead[] }) => ({ heads: wire.heads.map(headFromWire) }),
      ),
    readPageScopes: (request) =>
      ask(
        "read_page_scopes",
        { ...request, after: withScope(request.after) },
        ({ scopes, more }: { scopes: string[]; more: boolean }) => ({
          scopes: scopes.map(textFromWire),
          more,
        }),
      ),
    readEntries: (request) =>
      ask(
        "read_entries",
        { ...request, after: withScope(request.after), scopes: request.scopes.map(textToWire) },
        (wire: Record<"batches" | "edges", WireStoredBatch[]>) => ({
          batches: wire.batches.map(storedBatchFromWire),
          edges: wire.edges.map(storedBatchFromWire),
        }),
      ),
    readBatches: (request) =>
      ask(
        "read_batches",
        { ...request, ranges: request.ranges.map(withScope) },
        ({ batches, finished }: { batches: WireStoredBatch[]; finished: number }) => ({
          batches: batches.map(storedBatchFromWire),
          finished,
        }),
      ),
    readJournal: (request) =>
      ask(
        "read_journal",
        request,
        ({ page }: { page: { scopes: string[]; end: Cursor } | null }) => ({
          page: page && { ...page, scopes: page.scopes.map(textFromWire) },
        }),
      ),
    describeLedger: (request) =>
      call<{ state: LedgerState | null }>("describe_ledger", request).catch((error: unknown) => {
        // A backup of an earlier schema.
        if (isMissingObject(error)) return { state: null };
        throw error;
      }),
    copyLedger: ({ batches = [], proposals = [], ...request }) =>
      ask(
        "copy_ledger",
        {
          ...request,
          batches: batches.map(storedBatchToWire),
          proposals: proposals.map(proposalToWire),
        },
        (wire: Stored) => ({ conflicts: conflictsOf(wire) }),
      ),
    dropLedger: (request) => call("drop_ledger", request),
  };
}
