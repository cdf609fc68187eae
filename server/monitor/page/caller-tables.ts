// The page's tables of who draws IDs, and whose calls fail.
import { type Markup, markup } from "./markup.js";
import { keyOf } from "./rates.js";
import { durationOf, magnitudeOf, type PageData, rateOf, table, wholeOf } from "./table.js";

const MAX_CALLER_ROWS = 10;
/** A failure this recent comes first, and in colour. */
const RECENT_MS = 60_000;

/** The busiest callers of the sequences that the search finds. */
export function callerTable({ uses, rates, find }: PageData): Markup | undefined {
  const wanted = find.trim().toLowerCase();
  const rows = uses
    .filter(({ sequence }) => sequence.includes(wanted))
    .map((use) => ({ ...use, key: keyOf(use), rate: rates?.get(keyOf(use)) }))
    .sort((a, b) => magnitudeOf(b.rate) - magnitudeOf(a.rate) || b.issued - a.issued)
    .slice(0, MAX_CALLER_ROWS)
    .map(({ key, caller, sequence, rate, issued }) => ({
      key,
      name: caller,
      about: markup`<span class="name">${sequence}</span>`,
      figures: [rateOf(rate), wholeOf(issued)],
    }));
  if (rows.length === 0) return undefined;
  return markup`<h2>Busiest callers</h2>${table(["Caller", "Sequence", "IDs a second", "Given out"], rows)}`;
}

export function failureTable({ failures }: PageData): Markup | undefined {
  const isRecent = ({ ageMs }: { ageMs: number }) => Number(ageMs < RECENT_MS);
  const rows = failures
    .toSorted((a, b) => isRecent(b) - isRecent(a) || b.count - a.count)
    .slice(0, MAX_CALLER_ROWS)
    .map(({ caller, reason, count, peer, ageMs }) => ({
      key: `${reason} ${caller}`,
      name: caller,
      about: markup`<b class="${isRecent({ ageMs }) ? "warn" : "dim"}">${reason}</b>`,
      figures: [
        wholeOf(count),
        `${durationOf(ageMs / 1000)} ago`,
        peer?.replace(/:\d+$/, "") ?? "–",
      ],
    }));
  if (rows.length === 0) return undefined;
  const titles = ["Caller", "Reason", "Calls", "The last", "From"];
  return markup`<h2>Failed calls</h2>${table(titles, rows)}`;
}
