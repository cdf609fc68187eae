import { type CureFlags, withFlags } from "../../api/cures.js";
import {
  describeFullest,
  describeWithoutCauses,
  hasReserve,
  type SequenceView,
  urgencyOf,
} from "../../api/sequence-views.js";
import { type Markup, markup } from "./markup.js";
import {
  counted,
  durationOf,
  magnitudeOf,
  type PageData,
  rateOf,
  type Row,
  table,
  wholeOf,
} from "./table.js";

/** The search box finds the others. */
const MAX_SEQUENCE_ROWS = 100;

export function sequenceTable({ sequences, rates, find, flags }: PageData): Markup {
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
    return wanted
      ? markup`<p class="dim">There is no sequence with “${find}” in its name.</p>`
      : markup`<p class="dim">This server has not been asked for a sequence yet. Find any by name.</p>`;
  }
  const rest =
    found.length > MAX_SEQUENCE_ROWS &&
    markup`<p class="dim">${MAX_SEQUENCE_ROWS} of ${counted(found.length, "sequence")}: those in
      trouble, then the busiest. Find the others by name.</p>`;
  return markup`${rest}${table(
    ["Sequence", "Strategy", "IDs a second", "Given out", "IDs held for", "Range left"],
    found
      .slice(0, MAX_SEQUENCE_ROWS)
      .map((view) => sequenceRow(view, rates && (rates.get(view.name) ?? 0), flags)),
  )}`;
}

function sequenceRow(view: SequenceView, rate: number | undefined, flags: CureFlags): Row {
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
      withFlags(describeWithoutCauses(problem), flags),
    ]),
  };
}

function strategyOf({ definition, snowflake, ordered, gapless }: SequenceView): string {
  if (gapless) return describeFullest(gapless);
  if (ordered) return `ordered, at ${ordered.highest}`;
  if (definition.strategy !== "snowflake") return definition.strategy;
  const workerNumber = snowflake?.workerNumber;
  return workerNumber === undefined ? "Snowflake" : `Snowflake, worker number ${workerNumber}`;
}
