import type { TicketdError } from "../../../../client/common/errors.js";
import type { Question } from "../../protocol/acceptor.js";
import type { Batch, Entry, Place } from "../../protocol/ledger.js";
import type { Advanced, Asker, Assigned } from "./numbers.js";
import type { ScopeView } from "./scope-view.js";

export interface Assignment {
  readonly type: "assign";
  readonly scope: string;
  readonly key: string;
  readonly period: string;
  readonly date: string;
  /** The caller named the period, so a number in another one is no answer. */
  readonly dateGiven: boolean;
}

export interface Advance {
  readonly type: "advance";
  readonly scope: string;
  readonly period: string;
  readonly past: bigint;
}

/** One row of an import, as it is to stand in the ledger. */
export interface Import {
  readonly type: "import";
  readonly scope: string;
  readonly period: string;
  readonly entry: Entry;
}

export interface Look extends Question {
  readonly type: "look";
}

export type Request = Assignment | Advance | Import | Look;

export interface Results {
  assign: Assigned;
  advance: Advanced;
  /** Whether it recorded a key. */
  import: boolean;
  look: ScopeView;
}

export type Result = Results[keyof Results] | TicketdError;

/** A request that waits for a round. */
export type Task = Request & {
  readonly asker: Asker;
  readonly sinceMs: number;
  readonly settle: (result: Result) => void;
  /** The entries that rounds have proposed for it. A later round may find one of them decided. */
  proposed?: Entry[];
  /** An unpromised batch that some node may hold. The task's next round asks about its keys too. */
  doubted?: Batch;
};

/** What must be known of a scope to answer these. */
export function questionOf(
  scope: string,
  requests: readonly (Request & Pick<Task, "doubted">)[],
): Question {
  const [keys, periods] = [new Set<string>(), new Set<string>()];
  const numbers: Omit<Place, "scope">[] = [];
  let lastKeys = false;
  for (const request of requests) {
    for (const { key } of request.doubted?.entries ?? []) keys.add(key);
    if (request.type === "look") {
      for (const key of request.keys) keys.add(key);
      for (const period of request.periods) periods.add(period);
      numbers.push(...(request.numbers ?? []));
      lastKeys ||= request.lastKeys ?? false;
      continue;
    }
    periods.add(request.period);
    if (request.type === "assign") keys.add(request.key);
    if (request.type === "import" && request.entry.key) {
      keys.add(request.entry.key);
      numbers.push(request.entry);
    }
  }
  return {
    scope,
    keys: [...keys],
    periods: [...periods],
    ...(numbers.length > 0 && { numbers }),
    ...(lastKeys && { lastKeys }),
  };
}
