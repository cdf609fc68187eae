import { type Definition, isSameDefinition, isSameIdentity, type Revised } from "./definition.js";
import { keptText, type Text } from "./text.js";

export interface Mark {
  readonly slot: number;
  readonly mark: bigint;
}

/** What a node holds on one sequence. Every value in it only rises, the ceilings within their stage. */
export interface SequenceRecord<D extends Definition = Definition> {
  readonly definition: D;
  /** Every node is known to hold the definition, so IDs may be given out under it. */
  readonly serving: boolean;
  /** Auto-increment ceilings: a node reserves up to `granted`, which every node has as `proposed`. */
  readonly proposed: bigint;
  readonly granted: bigint;
  /**
   * Absent until the ceiling is first lowered. An odd stage starts `granted` afresh, at 0, and the even
   * one after it `proposed`. A value from before its last fresh start is void.
   */
  readonly ceilingStage?: number;
  /** What the sequence was advanced past. */
  readonly floor: bigint;
  readonly marks: readonly Mark[];
  /** Absent until the first update. */
  readonly settings?: Revised;
  /** The last `orderedClosedVersion` of the membership that the sequence has been opened after. */
  readonly openedVersion?: number;
  /** Gapless, and no part of what is stored or combined: where the present period's highest number is, which `floor` then gives. */
  readonly fullest?: { readonly scope: string; readonly period: string };
}

/** The definition with its current settings. */
export function currentOf<D extends Definition>({ definition, settings }: SequenceRecord<D>): D {
  if (!settings) return definition;
  const { max, workers, headroom } = settings;
  return {
    ...definition,
    ...(max && { max }),
    ...(workers && { workers }),
    ...(headroom && { headroom }),
  };
}

/** The template that texts are made with, and its key. */
export function textOf({ settings }: SequenceRecord): Text | undefined {
  return settings?.text?.pending ? undefined : settings?.text;
}

export function revisionOf({ settings }: SequenceRecord): number {
  return settings?.revision ?? 0;
}

/**
 * Above 0 if `a` has the later settings. The membership counts first: a node that was forced out may
 * hold updates that were cut short, at revisions that the others have not reached.
 */
export function compareSettings(a: SequenceRecord, b: SequenceRecord): number {
  return (
    (a.settings?.madeUnder ?? 0) - (b.settings?.madeUnder ?? 0) || revisionOf(a) - revisionOf(b)
  );
}

export function blankRecord<D extends Definition>(definition: D): SequenceRecord<D> {
  return { definition, serving: false, proposed: 0n, granted: 0n, floor: 0n, marks: [] };
}

export function larger(a: bigint, b: bigint): bigint {
  return a > b ? a : b;
}

export function smaller(a: bigint, b: bigint): bigint {
  return a < b ? a : b;
}

/** The higher of each value. Between two definitions, one that serves wins, and otherwise `a`. */
export function combine(a: SequenceRecord, b: SequenceRecord): SequenceRecord {
  const alike = (a.serving && b.serving ? isSameIdentity : isSameDefinition)(
    a.definition,
    b.definition,
  );
  if (!alike) return b.serving && !a.serving ? b : a;
  const [{ settings }, earlier] = compareSettings(b, a) > 0 ? [b, a] : [a, b];
  const text = keptText(settings?.text, earlier.settings?.text);
  const openedVersion = Math.max(a.openedVersion ?? 0, b.openedVersion ?? 0);
  const marks = new Map<number, bigint>();
  for (const { slot, mark } of [...a.marks, ...b.marks]) {
    marks.set(slot, larger(mark, marks.get(slot) ?? 0n));
  }
  return {
    definition: a.definition,
    serving: a.serving || b.serving,
    ...ceilingsOf(a, b),
    floor: larger(a.floor, b.floor),
    marks: Array.from(marks, ([slot, mark]) => ({ slot, mark })).sort((x, y) => x.slot - y.slot),
    ...(settings && { settings: text ? { ...settings, text } : settings }),
    ...(openedVersion > 0 && { openedVersion }),
  };
}

/** As in `store_sequence()`. */
function ceilingsOf(
  a: SequenceRecord,
  b: SequenceRecord,
): Pick<SequenceRecord, "proposed" | "granted" | "ceilingStage"> {
  const ceilingStage = Math.max(a.ceilingStage ?? 0, b.ceilingStage ?? 0);
  const highest = (field: "proposed" | "granted", startsOf: (half: number) => number) =>
    [a, b]
      .filter((one) => startsOf((one.ceilingStage ?? 0) / 2) === startsOf(ceilingStage / 2))
      .map((one) => one[field])
      .reduce(larger);
  return {
    proposed: highest("proposed", Math.floor),
    granted: highest("granted", Math.ceil),
    ...(ceilingStage > 0 && { ceilingStage }),
  };
}

/** Its ceiling is being lowered, and nothing may be granted until that is done. */
export function isPaused({ ceilingStage = 0 }: SequenceRecord): boolean {
  return ceilingStage % 2 === 1;
}

/** What several nodes know together, by name. */
export function combineAll(records: readonly SequenceRecord[]): Map<string, SequenceRecord> {
  const byName = new Map<string, SequenceRecord>();
  for (const record of records) {
    const known = byName.get(record.definition.name);
    byName.set(record.definition.name, known ? combine(known, record) : record);
  }
  return byName;
}

/** The value that the next reservation starts above; 0 where the marks are not IDs. */
export function highestOf({ definition, floor, marks }: SequenceRecord): bigint {
  if (definition.start === undefined) return 0n;
  // A gapless sequence's marks only count its writes.
  const ids = definition.strategy === "gapless" ? [] : marks;
  return ids.map(({ mark }) => mark).reduce(larger, larger(floor, definition.start - 1n));
}
