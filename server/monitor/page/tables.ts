// The page's tables: of nodes, of sequences, of who draws IDs, and of whose calls fail.
import { NodeState, type NodeStatus } from "../../../proto/index.js";
import { type CureFlags, withFlags } from "../../api/cures.js";
import {
  describeFullest,
  describeWithoutCauses,
  hasReserve,
  type SequenceView,
  urgencyOf,
} from "../../api/sequence-views.js";
import type { Report } from "../../api/status.js";
import type { Usage, Use } from "../usage.js";
import { type Markup, markup, type Row, table, type Tone } from "./markup.js";
import { keyOf } from "./rates.js";

export interface PageData extends Report {
  readonly uses: readonly Use[];
  readonly failures: ReturnType<Usage["failures"]>;
  readonly rates: ReadonlyMap<string, number> | undefined;
  /** Part of a sequence's name, as it was typed and as names are written. */
  readonly find: string;
  readonly wanted: string;
}

/** The search box finds the others. */
const MAX_SEQUENCE_ROWS = 100;
const MAX_CALLER_ROWS = 10;
/** A failure this recent comes first, and in colour. */
const RECENT_MS = 60_000;

const STATES: Partial<Record<NodeState, string>> = {
  [NodeState.NODE_STATE_DOWN]: "down",
  [NodeState.NODE_STATE_FENCED]: "fenced",
};

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** "|| 0" takes the sign off a negative zero. */
const wholeOf = (value: number) => whole.format(Math.round(value) || 0);
const rateOf = (rate: number | undefined) => (rate === undefined ? "…" : rough.format(rate));
export const counted = (count: number, noun: string) =>
  `${wholeOf(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Rates of one order of magnitude rank alike, so that rows keep their places while they are read. */
const magnitudeOf = (rate = 0) => Math.ceil(Math.log10(1 + rate));

function durationOf(seconds: number): string {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return `${wholeOf(Math.floor(seconds / 3600))} h`;
}

export function nodeTable({ status }: PageData): Markup {
  return table(["Node", "State", "Offset", "Clock skew"], status.nodes.map(nodeRow));
}

function nodeRow(node: NodeStatus): Row {
  const { address, offset, problem, clockSkewMs, slow, unconfirmed, trusted } = node;
  const caveat = unconfirmed ? "unconfirmed" : slow ? "slow" : undefined;
  const [tone, state]: [Tone, string] =
    node.state === NodeState.NODE_STATE_UP
      ? [caveat ? "warn" : "good", caveat ?? "up"]
      : ["bad", STATES[node.state] ?? "unusable"];
  return {
    key: address || String(offset),
    name: address || "no URL",
    about: markup`<b class="${tone}">${state}</b>${trusted && ", trusted"}`,
    figures: [String(offset || "–"), state === "down" ? "–" : `${wholeOf(clockSkewMs)} ms`],
    advice: problem ? [[tone === "bad" ? "bad" : "warn", problem]] : [],
  };
}

export function sequenceTable({ sequences, rates, find, wanted, flags }: PageData): Markup {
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

/** The busiest callers of the sequences that the search finds. */
export function callerTable({ uses, rates, wanted }: PageData): Markup | undefined {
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
