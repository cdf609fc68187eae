// What advances and imports would do, worked out as a round would, from a read.
import assert from "node:assert";
import { TicketdError } from "../../../../client/common/errors.js";
import { larger } from "../../protocol/records.js";
import { type Circumstances, Draft } from "./draft.js";
import type { Asker, Change, Imported } from "./numbers.js";
import type { LedgerReader } from "./reader.js";
import { type Advance, type Import, questionOf } from "./tasks.js";

export interface Previewing {
  readonly reader: LedgerReader;
  readonly now: Circumstances;
  readonly asker: Asker;
}

/** Each as if it were the only one. */
export async function previewAdvances(
  rows: readonly Advance[],
  how: Previewing,
): Promise<Change[]> {
  const scopeOf = await readScopes(rows, how);
  return rows.map(({ scope, period, past }) => {
    const change = scopeOf(scope).unchanged(period);
    const highest = larger(change.before, past);
    return { ...change, highest, skipped: highest - change.before };
  });
}

/** The rows are in the ledger's order, and are checked against each other too. */
export async function previewImport(
  rows: readonly (Import & { row: number })[],
  how: Previewing,
): Promise<Imported> {
  const scopeOf = await readScopes(rows, how);
  const changes: Change[] = [];
  const refused: Imported["refused"] = [];
  for (const request of rows) {
    const { scope, period, entry, row } = request;
    const { draft, unchanged } = scopeOf(scope);
    const last = changes.at(-1);
    const goesOn = last?.scope === scope && last.period === period;
    const change = (goesOn && changes.pop()) || unchanged(period);
    const result = draft.import(request, how.asker.name);
    if (result instanceof TicketdError) refused.push({ row, error: result });
    const highest = draft.highestIn(period);
    const filled = result === true && entry.number > change.before ? 1n : 0n;
    changes.push({
      ...change,
      highest,
      imported: change.imported + Number(result === true),
      known: change.known + Number(result === false && entry.key !== ""),
      skipped: change.skipped + (highest - change.highest) - filled,
    });
  }
  return { changes: refused.length > 0 ? [] : changes, refused };
}

async function readScopes(rows: readonly (Advance | Import)[], { reader, now, asker }: Previewing) {
  const byScope = new Map<string, (Advance | Import)[]>();
  for (const row of rows) if (!byScope.get(row.scope)?.push(row)) byScope.set(row.scope, [row]);
  const questions = [...byScope].map(([scope, own]) => ({
    ...questionOf(scope, own),
    lastKeys: true,
  }));
  const scopes = new Map<string, { draft: Draft; unchanged: (period: string) => Change }>();
  for (const [scope, view] of rows.length > 0 ? await reader.look(questions, asker) : []) {
    const draft = new Draft(view, now);
    const keyed = view.entries().filter(({ key }) => key);
    const live = new Set(keyed.map(({ period }) => period));
    const assigned = new Set(keyed.filter(({ imported }) => !imported).map(({ period }) => period));
    const unchanged = (period: string) => {
      const before = draft.highestIn(period);
      const counts = { imported: 0, known: 0, skipped: 0n };
      const books = { live: live.has(period), assigned: assigned.has(period) };
      return { scope, period, before, highest: before, ...counts, ...books };
    };
    scopes.set(scope, { draft, unchanged });
  }
  return (scope: string) => {
    const read = scopes.get(scope);
    assert(read, "a look gives a view of every scope");
    return read;
  };
}
