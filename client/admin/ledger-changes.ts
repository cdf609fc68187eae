// Advances and imports of any length. A list that takes several requests is checked and judged whole,
// before anything changes.
import {
  AdminServiceService as methods,
  EntryKind,
  type ImportedNumber,
  type NumberAdvance,
  type NumberEntry,
  type ScopeChange,
  type ScopeChanges,
  type ScopeHighest,
  type Sequence,
} from "../../proto/index.js";
import { type CallOptions, callOptionsIn } from "../batching/pending-call.js";
import { countThatFits, inRequests } from "../batching/request-size.js";
import type { UnaryCalls } from "../batching/calls.js";
import { TicketdError } from "../common/errors.js";
import { checkId, checkKey, checkName, MAX_ID, MAX_ITEMS } from "../common/limits.js";
import type { Since } from "../common/reasons.js";
import { bytesOfTexts } from "../numbers/items.js";
import { checkPlace } from "../numbers/ledger.js";
import { type ImportRow, importRowsOf, inRow, renumbered } from "./import-rows.js";
import { idOf, merged, objectionsTo, refuseIfAny } from "./ledger-guards.js";

/** A key with its number, and its date if the sequence is dated. Any entry of `listNumbers` is one. */
export type NumberToImport = Partial<NumberEntry> & { number: bigint };

/** What a list would do. */
export interface LedgerPlan {
  /** One for each scope and period of the list. */
  changes: ScopeChange[];
  /** Why it needs `confirmJump`, a sentence each. */
  objections: string[];
}

export interface LedgerChangeOptions extends CallOptions {
  /** Gives the answer or the refusal that the call would get, and changes nothing. */
  dryRun?: boolean;
  /**
   * Needed to skip numbers in a scope that is in use, to outgrow the template's padding, to leave under
   * a tenth of the range, and to reopen with a list that lacks a scope of the ledger or has it lower.
   */
  confirmJump?: boolean;
  /** Opens a closed sequence, as the last step. */
  reopen?: boolean;
  /** Called once every row is checked, and before anything changes. Throw to stop. */
  onPlan?: (plan: LedgerPlan) => void | Promise<void>;
  onProgress?: (step: "checking" | "writing", rowsDone: number) => void;
}

const OWN_OPTIONS = ["dryRun", "confirmJump", "reopen", "onPlan", "onProgress"];
const ENTRY_FIELDS = [
  ...["key", "number", "period", "kind", "firstNumber", "assignedAt", "caller"],
  ...["text", "imported", "missing"],
];
/** Requests in flight, each for other scopes. */
const LANES = 4;

type Flags = Pick<LedgerChangeOptions, "dryRun" | "confirmJump" | "reopen">;
type Row = { readonly at: number; readonly scope: string };

interface Outcome {
  readonly sequence: Sequence;
  /** Of the rows that change something. */
  readonly count: number;
}

/** What differs between an advance and an import. */
interface Job<Item> {
  readonly items: readonly Item[];
  readonly bytesOf: (item: Item) => number;
  send(
    items: Item[],
    flags: Flags,
    since?: Since,
  ): Promise<Outcome & { changes?: ScopeChanges | undefined }>;
  /** Each stage is in order of scope, and is written whole before the next. */
  stagesFor(sequence: Sequence): (Item & Row)[][];
}

export class LedgerChanges {
  readonly #calls: UnaryCalls;
  readonly #name: string;
  readonly #options: LedgerChangeOptions;
  readonly #within: CallOptions;

  constructor(calls: UnaryCalls, name: string, options: LedgerChangeOptions = {}) {
    checkName(name, "name");
    this.#calls = calls;
    this.#name = name;
    this.#options = options;
    this.#within = callOptionsIn(options, ...OWN_OPTIONS);
  }

  advance(rows: readonly NumberAdvance[]): Promise<Outcome> {
    for (const [at, row] of rows.entries()) {
      inRow(at, () => {
        checkPlace(row, "past");
        checkId(row.past, MAX_ID, "past");
      });
    }
    return this.#run({
      items: rows,
      bytesOf: ({ scope, date }) => bytesOfTexts(scope, date),
      send: async (advances, flags, since) => {
        const request = { name: this.#name, advances, ...flags };
        const answer = await this.#calls.call(methods.advanceNumbers, request, this.#within, since);
        return { ...answer, sequence: answer.sequence as Sequence, count: answer.advanced };
      },
      stagesFor: () => [
        rows
          .map((row, at) => ({ ...row, at, scope: row.scope ?? "" }))
          .sort((a, b) => (a.scope < b.scope ? -1 : Number(a.scope > b.scope))),
      ],
    });
  }

  import(given: readonly NumberToImport[]): Promise<Outcome> {
    const items = given.map((entry, at) => inRow(at, () => importedNumberOf(entry)));
    return this.#run({
      items,
      bytesOf: ({ scope, key, date, period, caller }) =>
        bytesOfTexts(scope, key, date, period) + 2 * bytesOfTexts() + bytesOfTexts(caller),
      send: async (entries, flags) => {
        const request = { name: this.#name, entries, ...flags };
        const answer = await this.#calls.call(methods.importNumbers, request, this.#within);
        return { ...answer, sequence: answer.sequence as Sequence, count: answer.imported };
      },
      stagesFor(sequence) {
        const rows = importRowsOf(sequence, items);
        // With the highest of each scope and period in the ledger, no caller can get one of the rest.
        // A run is recorded only above the ledger's highest, so it cannot wait.
        const goesFirst = ({ scope, period, key }: ImportRow, at: number) =>
          !key || scope !== rows[at + 1]?.scope || period !== rows[at + 1]?.period;
        return [rows.filter(goesFirst), rows.filter((row, at) => !goesFirst(row, at))];
      },
    });
  }

  async #run<Item>(job: Job<Item>): Promise<Outcome> {
    const { dryRun, confirmJump, reopen, onPlan } = this.#options;
    const { items, bytesOf } = job;
    if (countThatFits(items, bytesOf) === items.length && !onPlan) {
      return job.send([...items], { dryRun, confirmJump, reopen });
    }
    const read = await this.#calls.call(methods.getSequence, { name: this.#name }, this.#within);
    const before = read.sequence as Sequence;
    const end = async (flags: Flags) =>
      reopen ? (await job.send([], { ...flags, reopen, confirmJump: true })).sequence : before;
    // Reopening needs every node, and the rows only most. So it is tried first.
    const trial = await end({ dryRun: true });
    const stages = job.stagesFor(before);
    const { changes: parts, count } = await this.#sendAll(job, stages, "checking");
    const changes = merged(parts).sort((a, b) => (idOf(a) < idOf(b) ? -1 : 1));
    const known = () => listScopes(this.#calls, this.#name, this.#within);
    const objections = await objectionsTo(before, changes, { reopen, known });
    await onPlan?.({ changes, objections });
    if (!confirmJump) refuseIfAny(objections);
    if (dryRun) return { sequence: trial, count };
    await this.#sendAll(job, stages, "writing");
    return { sequence: await end({}), count };
  }

  /** The parts are confirmed, since only the whole list can be judged. Release 0.3.0 would tell no changes. */
  async #sendAll<Item>(job: Job<Item>, stages: (Item & Row)[][], step: "checking" | "writing") {
    const flags = { dryRun: step === "checking", confirmJump: true };
    const changes: ScopeChange[] = [];
    const failures: unknown[] = [];
    let [count, rowsDone] = [0, 0];
    const sendLane = async (rows: (Item & Row)[]) => {
      for (const part of inRequests(rows, job.bytesOf)) {
        if (failures.length > 0) return;
        try {
          const answer = await job.send(part, flags, "0.4");
          if (flags.dryRun) changes.push(...(answer.changes?.items ?? []));
          count += answer.count;
          this.#options.onProgress?.(step, (rowsDone += part.length));
        } catch (error) {
          failures.push(renumbered(error, part));
        }
      }
    };
    for (const rows of stages) await Promise.all(inLanes(rows).map(sendLane));
    if (failures.length > 0) throw failures[0];
    return { changes, count };
  }
}

/** The highest number of each scope and period that a ledger knows. */
export async function* listScopes(
  calls: UnaryCalls,
  name: string,
  options: CallOptions | undefined,
): AsyncGenerator<ScopeHighest, void> {
  checkName(name, "name");
  let pageToken = "";
  do {
    const request = { name, pageSize: MAX_ITEMS, pageToken };
    const page = await calls.call(methods.listScopes, request, options);
    yield* page.scopes;
    pageToken = page.nextPageToken;
  } while (pageToken !== "");
}

/** No scope is in two lanes, whose rounds would race. */
function inLanes<Item extends Row>(rows: readonly Item[]): Item[][] {
  const lanes: Item[][] = [];
  for (let start = 0, end; start < rows.length; start = end) {
    end = start + Math.max(MAX_ITEMS, Math.ceil(rows.length / LANES));
    while (end < rows.length && rows[end]?.scope === rows[end - 1]?.scope) end++;
    lanes.push(rows.slice(start, end));
  }
  return lanes;
}

function importedNumberOf(entry: NumberToImport): ImportedNumber {
  checkPlace(entry, ...ENTRY_FIELDS);
  const { scope, key, number, date, period, kind, assignedAt, caller } = entry;
  const lost = kind === EntryKind.ENTRY_KIND_LOST || undefined;
  const isRun = lost ?? kind === EntryKind.ENTRY_KIND_ADVANCED;
  const firstNumber = isRun ? (entry.firstNumber ?? number) : undefined;
  checkId(number, MAX_ID, "number");
  if (isRun) checkId(firstNumber, MAX_ID, "firstNumber");
  else checkKey(key);
  if (assignedAt !== undefined && !(assignedAt instanceof Date && assignedAt.getTime())) {
    throw new TicketdError("INVALID_ARGUMENT", "assignedAt must be a Date after 1970");
  }
  return { scope, key, number, date, period, firstNumber, lost, assignedAt, caller };
}
