// The JSON that the functions of gapless sequences take and give. What comes by the thousand is a
// list of values, without the names of its fields.
import type { Question, Reports, ScopeHead, StoredBatch } from "../core/protocol/acceptor.js";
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

export type WireStoredBatch = WireBatch & { readonly scope: string };

export type WireHead = [scope: string, accepted: string, held: number[]];

export interface WireReports {
  readonly highestPromise: string;
  readonly reports: [
    scope: string,
    promised: string,
    accepted: string,
    proposal: { batch: WireBatch; previous?: WireBatch; settled?: number } | null,
    own: boolean,
    lastIndex: number,
    entries: WireEntry[],
    /** A backup of schema 3, which a recovery copies from, leaves it out. */
    held?: number[],
  ][];
}

/**
 * Users' text as ASCII, which a database of any encoding can hold. It also sorts there as it does
 * in JavaScript, since "~" is the last character that could be left as it is.
 */
export function textToWire(text: string): string {
  return text.replace(/[^ -}]/g, (unit) => `~${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function textFromWire(text: string): string {
  return text.replace(/~(.{4})/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}

export function questionToWire({ scope, keys, periods, numbers, lastKeys }: Question): object {
  return {
    scope: textToWire(scope),
    keys: keys.map(textToWire),
    periods,
    numbers: numbers?.map(({ period, number }) => [period, String(number)]),
    lastKeys,
  };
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

export function storedBatchToWire(batch: StoredBatch): WireStoredBatch {
  return { scope: textToWire(batch.scope), ...batchToWire(batch) };
}

export function storedBatchFromWire(wire: WireStoredBatch): StoredBatch {
  const scope = textFromWire(wire.scope);
  return { scope, ...batchFromWire(scope, wire) };
}

export function proposalToWire({ scope, ballot, batch, previous }: Proposal): object {
  const proposal = { batch: batchToWire(batch), previous: previous && batchToWire(previous) };
  return { scope: textToWire(scope), ballot, proposal };
}

export function headFromWire([scope, accepted, held]: WireHead): ScopeHead {
  return { scope: textFromWire(scope), accepted, held };
}

export function reportsFromWire({ highestPromise, reports }: WireReports): Reports {
  return {
    highestPromise,
    reports: reports.map(([wireScope, promised, ballot, wire, own, lastIndex, entries, held]) => {
      const scope = textFromWire(wireScope);
      const previous = wire?.previous && batchFromWire(scope, wire.previous);
      const proposal = wire
        ? {
            scope,
            ballot,
            batch: batchFromWire(scope, wire.batch),
            previous,
            settled: wire.settled,
          }
        : undefined;
      return {
        scope,
        promised,
        proposal,
        own,
        held: held ?? (lastIndex > 0 ? [1, lastIndex + 1] : []),
        entries: entriesFromWire(scope, entries),
      };
    }),
  };
}
