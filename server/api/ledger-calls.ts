// The calls of `AdminService` on a gapless sequence's ledger.
import { type ImportRow, importRowsOf, inRow, renumbered } from "../../client/admin/import-rows.js";
import { idOf, merged, objectionsTo, refuseIfAny } from "../../client/admin/ledger-guards.js";
import { entryText } from "../../client/codec/template/template.js";
import { TicketdError } from "../../client/common/errors.js";
import { MAX_ITEMS } from "../../client/common/limits.js";
import type * as v1 from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { DATES_SCHEMA, type Place } from "../core/protocol/ledger.js";
import type { SequenceRecord } from "../core/protocol/records.js";
import type { GaplessIssuer } from "../core/strategies/gapless/gapless-issuer.js";
import type { Advanced } from "../core/strategies/gapless/numbers.js";
import { type Asker, type Handlers, named } from "./method.js";
import { checkItems, pageSizeOf, placeOf, tokenOf } from "./requests.js";
import { sequenceOf } from "./sequence-messages.js";
import { checkWritable, templateOf } from "./templates.js";

type LedgerCalls = Pick<v1.AdminServiceService, "advanceNumbers" | "importNumbers" | "listScopes">;
type Flags = Omit<v1.ImportNumbersRequest, "entries">;

/** Changes the ledger, or tells what that would do. `count` is of the rows that change something. */
type Apply = (dryRun: boolean) => Promise<{ count: number; changes: v1.ScopeChange[] }>;

export function ledgerHandlers(issuer: IssuerRegistry): Handlers<LedgerCalls> {
  const { catalog, cluster } = issuer;
  const messageOf = (record: SequenceRecord) => sequenceOf(record, cluster.membership);

  async function change(
    { name, reopen, dryRun = false, confirmJump }: Flags,
    asker: Asker,
    prepare: (numbers: GaplessIssuer, sequence: v1.Sequence) => Apply,
  ) {
    const numbers = await issuer.numbers(name);
    const before = messageOf(await catalog.get(name));
    const apply = prepare(numbers, before);
    // It needs every node, and the rows only most. So it is refused before they change anything.
    if (reopen) await catalog.reopen(name, { dryRun: true });
    const trial = confirmJump ? undefined : await apply(true);
    const known = () => allScopes(numbers, asker);
    if (trial) refuseIfAny(await objectionsTo(before, trial.changes, { reopen, known }));
    const { count, changes } = dryRun && trial ? trial : await apply(dryRun);
    // An older server does not see the numbers that a closing lost, and would give them again.
    if (reopen && before.closed && !dryRun)
      await catalog.update(name, { needsSchema: DATES_SCHEMA });
    const sequence = reopen ? messageOf(await catalog.reopen(name, { dryRun })) : before;
    return { count, sequence, changes: { items: changes } };
  }

  return {
    advanceNumbers: named("admin", async ({ advances, ...flags }, asker) => {
      checkItems(advances, "advances", flags.reopen ? 0 : 1);
      const prepare = (numbers: GaplessIssuer) => advancing(numbers, advances, asker);
      const { count, ...answer } = await change(flags, asker, prepare);
      return { ...answer, advanced: count };
    }),
    importNumbers: named("admin", async ({ entries, ...flags }, asker) => {
      checkItems(entries, "entries", flags.reopen ? 0 : 1);
      const { count, ...answer } = await change(flags, asker, (numbers, sequence) =>
        importing(numbers, importRowsOf(sequence, entries), asker),
      );
      return { ...answer, imported: count };
    }),
    listScopes: named("caller", async ({ name, pageSize, pageToken }, asker) => {
      const query = { after: placeOf(pageToken), limit: pageSizeOf(pageSize) };
      const { scopes, next } = await scopesPage(await issuer.numbers(name), query, asker);
      return { scopes, nextPageToken: tokenOf(next) };
    }),
  };
}

function advancing(numbers: GaplessIssuer, advances: v1.NumberAdvance[], asker: Asker): Apply {
  const rows = advances.map(({ scope = "", past, date }) => ({ scope, past, date }));
  return async (dryRun) => {
    const moves = await numbers.advance(rows, { dryRun }, asker);
    const changes = moves.map((move, at) => {
      const { past = 0n, date } = rows[at] ?? {};
      return changeOf(numbers, move, { listed: past, keys: 0, date });
    });
    const count = moves.filter(({ before, highest }) => highest > before).length;
    return { count, changes: merged(changes) };
  };
}

/** `rows` are in the ledger's order. */
function importing(numbers: GaplessIssuer, rows: ImportRow[], asker: Asker): Apply {
  const byId = new Map<string, ImportRow[]>();
  const forLedger = rows.map((row) => {
    const { at, scope, key = "", number, firstNumber: first, lost, date, period, caller } = row;
    if (key) inRow(at, () => checkWritable(numbers.sequence, { scope, date }));
    if (!byId.get(idOf(row))?.push(row)) byId.set(idOf(row), [row]);
    const kind = key ? "assigned" : lost ? "lost" : "advanced";
    const atMs = row.assignedAt?.getTime();
    return { kind, scope, key, number, first, date, period, atMs, caller } as const;
  });
  return async (dryRun) => {
    const { changes, refused } = await numbers.import(forLedger, { dryRun }, asker);
    if (refused[0]) {
      const { row, error } = refused[0];
      throw renumbered(new TicketdError(error.reason, `row ${row + 1}: ${error.message}`), rows);
    }
    let count = 0;
    const told = changes.map((move) => {
      const own = byId.get(idOf(move)) ?? [];
      const above = own.filter(({ number }) => number > move.before);
      const keys = above.filter(({ key }) => key).length;
      const runs = above.length - keys;
      count += move.imported + runs;
      const { number: listed = 0n, date } = own.at(-1) ?? {};
      return changeOf(numbers, move, { listed, keys, date });
    });
    return { count, changes: told };
  };
}

/** `date` is that of the highest row. It stands in for the next document's too. */
function changeOf(
  { sequence }: GaplessIssuer,
  { scope, before, highest, live = false, ...move }: Advanced & { live?: boolean },
  { listed, keys, date }: { listed: bigint; keys: number; date: string | undefined },
): v1.ScopeChange {
  const period = move.period || undefined;
  const { start, max } = sequence.current;
  const day = date ?? period ?? new Date().toISOString().slice(0, 10);
  const textOf = (number: bigint) =>
    number < start || number > max
      ? undefined
      : entryText(templateOf(sequence), { scope, period, date: day, number }) || undefined;
  const texts = { text: textOf(highest), nextText: textOf(highest + 1n) };
  return { scope, period, before, highest, listed, keys, live, ...texts };
}

async function scopesPage(
  numbers: GaplessIssuer,
  query: { after?: Place; limit: number },
  asker: Asker,
) {
  const { entries, next } = await numbers.list({ ...query, lastOnly: true }, asker);
  const scopes = entries.map(({ scope, period, number }): v1.ScopeHighest => {
    return { scope, period: period || undefined, highest: number };
  });
  return { scopes, next };
}

async function* allScopes(numbers: GaplessIssuer, asker: Asker): AsyncGenerator<v1.ScopeHighest> {
  let after: Place | undefined;
  do {
    const { scopes, next } = await scopesPage(numbers, { after, limit: MAX_ITEMS }, asker);
    yield* scopes;
    after = next;
  } while (after);
}
