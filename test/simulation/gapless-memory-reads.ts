// What the functions of migrations/functions/ledger_reads.sql find in a simulated node's ledger.
import { MAX_PAGE_SCOPES } from "../../server/core/protocol/acceptor.js";
import { comparePlaces, placeOf } from "../../server/core/protocol/ledger.js";

export const inOrder = (a, b) => comparePlaces(a, b) || (a.imported ? -1 : b.imported ? 1 : 0);

/** A scope's entries in order, each with the index of its batch. */
function linesOf(held) {
  return [...(held?.batches ?? [])]
    .flatMap(([index, entries]) => entries.map((entry) => ({ index, entry })))
    .sort((a, b) => inOrder(a.entry, b.entry));
}

const asBatch = ({ index, entry }) => ({ scope: entry.scope, index, entries: [entry] });

/** This line, and any other that has its place. */
const withTies = (lines, line) =>
  line ? lines.filter(({ entry }) => comparePlaces(entry, line.entry) === 0) : [];

export function heldIn({ batches }) {
  const edges = new Set([...batches.keys()].flatMap((index) => [index, index + 1]));
  return [...edges]
    .filter((edge) => batches.has(edge) !== batches.has(edge - 1))
    .sort((a, b) => a - b);
}

export function entriesAsked(held, { keys, periods, numbers = [], lastKeys }) {
  const lines = linesOf(held);
  const keyed = lines.filter(({ entry }) => entry.key);
  const lastIn = (period, of) =>
    withTies(
      of,
      of.findLast(({ entry }) => entry.period === period),
    );
  const kinds = [undefined, true].map((is) => keyed.filter(({ entry }) => entry.imported === is));
  return [
    ...keys.flatMap((key) => keyed.filter(({ entry }) => entry.key === key)),
    ...periods.flatMap((period) => lastIn(period, lines)),
    ...numbers.flatMap(({ period, number }) =>
      keyed.filter(({ entry }) => entry.period === period && entry.number === number),
    ),
    ...(lastKeys ? periods.flatMap((period) => kinds.flatMap((of) => lastIn(period, of))) : []),
  ].map(({ entry }) => entry);
}

function linesAfter(held, { after, period }) {
  return linesOf(held).filter(
    ({ entry }) => comparePlaces(entry, after) > 0 && entry.period === (period ?? entry.period),
  );
}

export function pageScopesOf(ledger, query) {
  const names = [...ledger.scopes.keys()].filter((scope) => scope >= query.after.scope).sort();
  const scopes = [];
  let room = query.limit;
  for (const scope of names.slice(0, MAX_PAGE_SCOPES)) {
    const held = ledger.scopes.get(scope);
    scopes.push(scope);
    room -= Math.min(query.lastOnly ? 1 : room, linesAfter(held, query).length);
    if (held.proposal && held.proposal.settled === undefined)
      room -= held.proposal.batch.entries.length;
    if (room <= 0) break;
  }
  return { scopes, more: room <= 0 || scopes.length === MAX_PAGE_SCOPES };
}

export function pageOf({ scopes }, query) {
  const { after, limit, lastOnly } = query;
  const isSameSeries = (a, b) => a.scope === b.scope && a.period === b.period;
  const all = query.scopes.flatMap((scope) => linesAfter(scopes.get(scope), query));
  const isLast = ({ entry }) =>
    !all.some((other) => isSameSeries(other.entry, entry) && other.entry.number > entry.number);
  const wanted = lastOnly ? all.filter(isLast) : all;
  const end = wanted[limit - 1]?.entry;
  const page = wanted.filter(({ entry }) => !end || comparePlaces(entry, end) <= 0);
  const before = linesOf(scopes.get(after.scope)).filter(
    ({ entry }) => entry.period === after.period && entry.number <= after.number,
  );
  const next = all.find(
    ({ entry }) => end && isSameSeries(entry, end) && entry.number > end.number && !entry.imported,
  );
  const edges = [...withTies(before, before.at(-1)), ...(next && !next.entry.key ? [next] : [])];
  return { batches: page.map(asBatch), edges: lastOnly ? [] : edges.map(asBatch) };
}

export function fullestIn({ scopes }, period) {
  const [fullest] = [...scopes.values()]
    .flatMap(({ batches }) => [...batches.values()].flat())
    .filter((entry) => entry.period === period && !entry.imported)
    .sort((a, b) => Number(b.number - a.number) || comparePlaces(a, b));
  return fullest && placeOf(fullest);
}
