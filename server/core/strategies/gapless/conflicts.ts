// Two entries for one number, or two numbers for one key. No round makes them, so a node's data is damaged.
import { quote, TicketdError } from "../../../../client/common/errors.js";
import { comparePlaces, type Entry } from "../../protocol/ledger.js";

/** An answer, and the address of the node that gave it. */
export type From<T> = T & { readonly node: string };

export type Held = From<{ readonly entry: Entry }>;

const FIELDS = ["kind", "first", "number", "key", "atMs", "caller", "date", "imported"] as const;

export class Conflict extends TicketdError {
  readonly scope: string;

  constructor(sequence: string, scope: string, finding: string) {
    super(
      "INTERNAL",
      `the ledger of sequence "${sequence}" has a conflict in scope ${quote(scope)}: ${finding}. ` +
        "Compare with the application's records, and replace the node that is wrong with an empty " +
        "database, by `ticketd node recover`",
    );
    this.scope = scope;
  }
}

/** A node was sent an entry that differs from its own. */
export function refusedBy(nodes: readonly string[], sequence: string, scope: string): Conflict {
  const finding = `${nodes.join(" and ")} refused an entry, having another for its number`;
  return new Conflict(sequence, scope, finding);
}

/** Each entry once, in order, and an import before the run that ends on it. Throws a `Conflict`. */
export function agreedEntries(sequence: string, held: Held[]): Entry[] {
  held.sort(
    ({ entry: a }, { entry: b }) =>
      comparePlaces(a, b) || Number(b.imported ?? false) - Number(a.imported ?? false),
  );
  const entries: Entry[] = [];
  const byKey = new Map<string, Held>();
  let previous: Held | undefined;
  /** The last that is no import. */
  let base: Held | undefined;
  for (const one of held) {
    const { entry } = one;
    if (previous && isSame(previous.entry, entry)) continue;
    if (previous?.entry.scope !== entry.scope) byKey.clear();
    const rival = [byKey.get(entry.key), overlapping(previous, entry), overlapping(base, entry)];
    const other = rival.find(Boolean);
    if (other) throw new Conflict(sequence, entry.scope, `${told(other)}, but ${told(one)}`);
    if (entry.key) byKey.set(entry.key, one);
    if (!entry.imported) base = one;
    previous = one;
    entries.push(entry);
  }
  return entries;
}

function isSame(a: Entry, b: Entry): boolean {
  return comparePlaces(a, b) === 0 && FIELDS.every((field) => a[field] === b[field]);
}

function overlapping(earlier: Held | undefined, entry: Entry): Held | undefined {
  if (earlier?.entry.scope !== entry.scope || earlier.entry.period !== entry.period) return;
  const fillsRun = earlier.entry.imported && entry.kind !== "assigned";
  return earlier.entry.number >= entry.first && !fillsRun ? earlier : undefined;
}

/** With every field, since two entries may differ in any. */
function told({ node, entry }: Held): string {
  const { kind, period, first, number, key, atMs, caller, date, imported } = entry;
  const what = key ? `number ${number} for key ${quote(key)}` : `${first} to ${number}`;
  const details = [
    period && `period ${period}`,
    date && `dated ${date}`,
    `${imported ? "imported" : kind} at ${new Date(atMs).toISOString()}`,
    caller && `by ${quote(caller)}`,
  ];
  return `${node} has ${what} (${details.filter(Boolean).join(", ")})`;
}
