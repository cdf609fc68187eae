// The page's tables of sequences, and of who draws from them.
import {
  describeWithoutCauses,
  hasReserve,
  type SequenceView,
  urgencyOf,
} from "../../api/sequence-views.js";
import type { Use } from "../usage.js";
import { type Markup, markup } from "./markup.js";
import { keyOf } from "./rates.js";
import { counted, rateOf, type Row, table, wholeOf } from "./table.js";

/** The search box finds the others. */
const MAX_SEQUENCE_ROWS = 100;
const MAX_CALLER_ROWS = 10;

export interface SequenceData {
  readonly sequences: readonly SequenceView[];
  readonly uses: readonly Use[];
  readonly rates: ReadonlyMap<string, number> | undefined;
  /** Part of a sequence's name. */
  readonly find: string;
}

/** Rates of one order of magnitude rank alike, so that rows keep their places while they are read. */
const magnitudeOf = (rate = 0) => Math.ceil(Math.log10(1 + rate));

export function sequenceTable({ sequences, rates, find }: SequenceData): Markup {
  const wanted = find.trim().toLowerCase();
  const isExact = ({ name }: SequenceView) => Number(name === wanted);
  const found = sequences
    .filter(({ name, retired }) => (wanted ? name.includes(wanted) : !retired))
    .sort(
      (a, b) =>
        isExact(b) - isExact(a) ||
        urgencyOf(b) - urgencyOf(a) ||
        magnitudeOf(rates?.get(b.name)) - magnitudeOf(rates?.get(a.name)) ||
        (a.name < b.name ? -1 : 1),
    );
  if (found.length === 0) {
    const which = wanted ? `with “${find}” in its name` : "in use";
    return markup`<p class="dim">This server knows of no sequence ${which}.
      <code>ticketd sequence list</code> shows the cluster's.</p>`;
  }
  const rest =
    found.length > MAX_SEQUENCE_ROWS &&
    markup`<p class="dim">${MAX_SEQUENCE_ROWS} of ${counted(found.length, "sequence")}: those in
      trouble, then the busiest. Find the others by name.</p>`;
  return markup`${rest}${table(
    ["Sequence", "Strategy", "IDs a second", "Given out", "Reserve", "Range left"],
    found.slice(0, MAX_SEQUENCE_ROWS).map((view) => sequenceRow(view, rates?.get(view.name))),
  )}`;
}

function sequenceRow(view: SequenceView, rate: number | undefined): Row {
  const { name, retired, issued, reserveSeconds, verdict } = view;
  // Rounded down, as `ticketd status` does, so that what is under a tenth never reads as 10.0%.
  const left = markup`${(Math.floor(1000 * verdict.rangeLeft + 0.01) / 10).toFixed(1)}%<meter
    low="0.1" optimum="1" value="${verdict.rangeLeft.toFixed(3)}" aria-hidden="true"></meter>`;
  const reserve = hasReserve(view) && !retired ? durationOf(reserveSeconds) : "–";
  return {
    key: name,
    name,
    about: markup`<span class="dim">${retired ? "retired" : strategyOf(view)}</span>`,
    figures: [rateOf(rate), wholeOf(issued), reserve, left],
    advice: (retired ? [] : verdict.problems).map((problem) => [
      problem.severity === "blocking" ? "bad" : "warn",
      describeWithoutCauses(problem),
    ]),
  };
}

function strategyOf({ definition, snowflake, ordered }: SequenceView): string {
  if (ordered) return `ordered, at ${ordered.highest}`;
  if (!snowflake) return definition.strategy;
  const { workerNumber } = snowflake;
  return workerNumber === undefined ? "Snowflake" : `Snowflake, worker number ${workerNumber}`;
}

function durationOf(seconds: number): string {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return `${wholeOf(Math.floor(seconds / 3600))} h`;
}

/** The busiest callers of the sequences that the search finds. */
export function callerTable({ uses, rates, find }: SequenceData): Markup | undefined {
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
