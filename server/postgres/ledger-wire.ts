// The fields of gapless sequences' statements. What comes by the thousand is a list of values, without
// the names of its fields.
import type { Question, ScopeReport, StoredBatch } from "../core/protocol/acceptor.js";
import type { Batch, Entry, Proposal } from "../core/protocol/ledger.js";

type WireEntry = [
  kind: Entry["kind"] | "imported",
  period: string,
  first: string,
  number: string,
  key: string,
  atMs: number,
  caller: string,
  date?: string,
];

interface WireBatch {
  readonly index: number;
  readonly entries: readonly WireEntry[];
}

type WireReport = [
  scope: string,
  promised: string,
  accepted: string,
  proposal: { batch: WireBatch; previous?: WireBatch; settled?: number } | null,
  own: boolean,
  lastIndex: number,
  entries: WireEntry[],
  /** A backup of schema 3, which a recovery copies from, leaves it out. */
  held?: number[],
];

const each =
  <T>(convert: (item: T) => unknown) =>
  (items: readonly T[]) =>
    items.map(convert);

export const LEDGER_TO_WIRE = {
  scope: textToWire,
  /** A scope, or the index of a batch. */
  from: (from: string | number) => (typeof from === "string" ? textToWire(from) : from),
  scopes: each(textToWire),
  questions: each(({ scope, keys, periods, numbers, lastKeys }: Question) => ({
    scope: textToWire(scope),
    keys: keys.map(textToWire),
    periods,
    numbers: numbers?.map(({ period, number }) => [period, String(number)]),
    lastKeys,
  })),
  proposals: each(({ scope, ballot, batch, previous }: Proposal) => ({
    scope: textToWire(scope),
    ballot,
    proposal: { batch: batchToWire(batch), previous: previous && batchToWire(previous) },
  })),
  batches: each((batch: StoredBatch) => ({
    scope: textToWire(batch.scope),
    ...batchToWire(batch),
  })),
};

export const LEDGER_FROM_WIRE = {
  scopes: each(textFromWire),
  outbid: each(textFromWire),
  conflicts: each(textFromWire),
  reports: each(reportFromWire),
  batches: each(storedBatchFromWire),
  edges: each(storedBatchFromWire),
  heads: each(([scope, accepted, held]: [string, string, number[]]) => ({
    scope: textFromWire(scope),
    accepted,
    held,
  })),
  unsettled: each(([sequence, scope]: [string, string]) => ({
    sequence,
    scope: textFromWire(scope),
  })),
  fullest: each(([sequence, scope, period, number]: [string, string, string, string]) => ({
    sequence,
    scope: textFromWire(scope),
    period,
    number: BigInt(number),
  })),
};

/**
 * Users' text as ASCII, which a database of any encoding can hold. It also sorts there as it does
 * in JavaScript, since "~" is the last character that could be left as it is.
 */
function textToWire(text: string): string {
  return text.replace(/[^ -}]/g, (unit) => `~${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function textFromWire(text: string): string {
  return text.replace(/~(.{4})/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}

function entryToWire(entry: Entry): WireEntry {
  const { period, first, number, key, atMs, caller, date } = entry;
  const wire: WireEntry = [
    entry.imported ? "imported" : entry.kind,
    period,
    String(first),
    String(number),
    textToWire(key),
    atMs,
    textToWire(caller),
  ];
  if (date !== undefined) wire.push(date);
  return wire;
}

function entriesFromWire(scope: string, entries: readonly WireEntry[]): Entry[] {
  return entries.map(([kind, period, first, number, key, atMs, caller, date]) => {
    const entry: { -readonly [Field in keyof Entry]: Entry[Field] } = {
      kind: kind === "imported" ? "assigned" : kind,
      scope,
      period,
      first: BigInt(first),
      number: BigInt(number),
      key: textFromWire(key),
      atMs,
      caller: textFromWire(caller),
    };
    if (date !== undefined) entry.date = date;
    if (kind === "imported") entry.imported = true;
    return entry;
  });
}

/** Every node is sent the same batches. */
const wireBatches = new WeakMap<Batch, WireBatch>();

function batchToWire(batch: Batch): WireBatch {
  const wire = wireBatches.get(batch) ?? {
    index: batch.index,
    entries: batch.entries.map(entryToWire),
  };
  wireBatches.set(batch, wire);
  return wire;
}

function batchFromWire(scope: string, { index, entries }: WireBatch): Batch {
  return { index, entries: entriesFromWire(scope, entries) };
}

function storedBatchFromWire(wire: WireBatch & { scope: string }): StoredBatch {
  const scope = textFromWire(wire.scope);
  return { scope, ...batchFromWire(scope, wire) };
}

function reportFromWire(report: WireReport): ScopeReport {
  const [wireScope, promised, ballot, wire, own, lastIndex, entries, held] = report;
  const scope = textFromWire(wireScope);
  const proposal = wire && {
    scope,
    ballot,
    batch: batchFromWire(scope, wire.batch),
    previous: wire.previous && batchFromWire(scope, wire.previous),
    settled: wire.settled,
  };
  return {
    scope,
    promised,
    proposal: proposal ?? undefined,
    own,
    held: held ?? (lastIndex > 0 ? [1, lastIndex + 1] : []),
    entries: entriesFromWire(scope, entries),
  };
}
