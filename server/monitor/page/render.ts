// The status page, as HTML.
import { type GetStatusResponse, NodeState, type NodeStatus } from "../../../proto/index.js";
import { type SequenceView, urgencyOf } from "../survey.js";
import { SCRIPT, STYLE } from "./assets.js";
import { type Markup, markup } from "./markup.js";

/** The search box finds the others. */
const MAX_ROWS = 100;

export interface PageData {
  readonly status: Omit<GetStatusResponse, "sequences" | "warnings">;
  /** About nodes and clocks. */
  readonly warnings: readonly string[];
  readonly sequences: readonly SequenceView[];
  readonly rates: ReadonlyMap<string, number> | undefined;
  /** Part of a name. */
  readonly find: string;
}

type Tone = "good" | "warn" | "bad";

const STATES: Partial<Record<NodeState, string>> = {
  [NodeState.NODE_STATE_DOWN]: "down",
  [NodeState.NODE_STATE_FENCED]: "fenced",
};

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const counted = (count: number, noun: string) =>
  `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;

export function renderPage(data: PageData): string {
  const { version, clusterId, step, membershipVersion, nodes } = data.status;
  const [tone, verdict] = verdictOf(data);
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${verdict} · ticketd</title>
<link rel="icon" href="data:,">
<noscript><meta http-equiv="refresh" content="5"></noscript>
<style>${{ html: STYLE }}</style>
<body>
<p id="lost" class="bad" role="alert" hidden></p>
<header id="verdict" class="${tone}" data-live>
  <h1>${verdict}</h1>
  <p class="dim">ticketd ${version} · cluster ${clusterId || "not known yet"} · step ${step} ·
    membership version ${String(membershipVersion)}</p>
  ${otherWarnings(data).map((warning) => markup`<p>${withCode(warning)}</p>`)}
</header>
<h2>Nodes</h2>
<section id="nodes" data-live>
  <table>
    <thead><tr><th>Node<th>State<th class="number">Offset<th class="number">Clock skew</thead>
    <tbody>${withJointCure(nodes).map(nodeRows)}</tbody>
  </table>
</section>
<form role="search">
  <h2>Sequences</h2>
  <input type="search" name="find" value="${data.find}" maxlength="200" autocomplete="off"
    placeholder="Find by name" aria-label="Find a sequence by name">
</form>
<section id="sequences" data-live>${sequenceTable(data)}</section>
<footer class="dim">This server's own view, refreshed every 2 s. <a href="metrics">Metrics</a></footer>
<script type="module">${{ html: SCRIPT }}</script>
</body>
</html>
`.html;
}

function verdictOf({ status, warnings, sequences }: PageData): [Tone, string] {
  if (!status.ready) {
    const hasNode = status.nodes.some(({ state }) => state === NodeState.NODE_STATE_UP);
    return ["bad", `Not ready: ${hasNode ? "shutting down" : "no node can be reserved from"}`];
  }
  const blocked = sequences.filter(({ problem }) => problem !== undefined).length;
  if (blocked > 0) return ["bad", `${counted(blocked, "sequence")} cannot get further IDs`];
  const count = warnings.length + sequences.filter(urgencyOf).length;
  if (count > 0) return ["warn", `Serving, with ${counted(count, "warning")}`];
  return ["good", "Serving, and all is well"];
}

/** Those that no node's row shows. */
function otherWarnings({ status, warnings }: PageData): string[] {
  const shown = status.nodes.map(({ address, problem }) => `node ${address} ${problem}`);
  return warnings.filter((warning) => !shown.includes(warning));
}

/** Several fenced nodes take one command, which a warning gives. Each one's own would be refused. */
function withJointCure(nodes: NodeStatus[]): NodeStatus[] {
  const fenced = nodes.filter(({ state }) => state === NodeState.NODE_STATE_FENCED);
  if (fenced.length < 2) return nodes;
  const problem = "is fenced, and not alone. Run the command at the top of the page";
  return nodes.map((node) => (fenced.includes(node) ? { ...node, problem } : node));
}

/** Messages put commands between backticks. */
function withCode(message: string): Markup {
  const parts = message.split(/`([^`]*)`/);
  return markup`${parts.map((part, at) => (at % 2 ? markup`<code>${part}</code>` : part))}`;
}

function adviceRow(message: string | undefined, tone: Tone): Markup | undefined {
  if (!message) return undefined;
  return markup`<tr class="advice ${tone}"><td colspan="6">${withCode(message)}</tr>`;
}

function nodeRows(node: NodeStatus): Markup {
  const { address, offset, problem, clockSkewMs, slow, trusted } = node;
  const [tone, state]: [Tone, string] =
    node.state !== NodeState.NODE_STATE_UP
      ? ["bad", STATES[node.state] ?? "unusable"]
      : slow
        ? ["warn", "slow"]
        : ["good", "up"];
  // "|| 0" takes the sign off a negative zero.
  const skew = state === "down" ? "–" : `${whole.format(Math.round(clockSkewMs) || 0)} ms`;
  return markup`<tr><td class="name">${address || "no URL"}
    <td><b class="${tone}">${state}</b>${trusted && ", trusted"}
    <td class="number">${offset || "–"}<td class="number">${skew}</tr>${adviceRow(problem, tone)}`;
}

function sequenceTable({ sequences, rates, find }: PageData): Markup {
  if (sequences.length === 0) {
    return markup`<p class="dim">Nobody has asked this server for an ID since it started.</p>`;
  }
  const wanted = find.trim().toLowerCase();
  const rateOf = ({ name }: SequenceView) => rates?.get(name) ?? 0;
  const isExact = ({ name }: SequenceView) => Number(name === wanted);
  const found = sequences
    .filter(({ name }) => name.toLowerCase().includes(wanted))
    .sort(
      (a, b) =>
        isExact(b) - isExact(a) ||
        urgencyOf(b) - urgencyOf(a) ||
        rateOf(b) - rateOf(a) ||
        (a.name < b.name ? -1 : 1),
    );
  if (found.length === 0) {
    return markup`<p class="dim">This server has served no sequence with “${find}” in its name.</p>`;
  }
  const rest =
    found.length > MAX_ROWS &&
    markup`<p class="dim">${MAX_ROWS} of ${counted(found.length, "sequence")}: those in trouble, then the busiest. Find the others by name.</p>`;
  return markup`${rest}<table>
    <thead><tr><th>Sequence<th>Strategy<th class="number">IDs a second<th class="number">Given out
      <th class="number">Reserve<th class="number">Range left</thead>
    <tbody>${found.slice(0, MAX_ROWS).map((view) => sequenceRows(view, rates?.get(view.name)))}</tbody>
  </table>`;
}

function sequenceRows(view: SequenceView, rate: number | undefined): Markup {
  const { name, issued, reserveSeconds, rangeLeft, problem, ordered } = view;
  const advice = problem ? adviceRow(problem, "bad") : adviceRow(rangeLeft.warning, "warn");
  return markup`<tr><td class="name"><b>${name}</b><td class="dim">${strategyOf(view)}
    <td class="number">${rate === undefined ? "…" : rough.format(rate)}
    <td class="number">${whole.format(issued)}
    <td class="number">${ordered ? "–" : durationOf(reserveSeconds)}
    <td class="number">${(100 * rangeLeft.share).toFixed(1)}%<meter low="0.1" optimum="1"
      value="${rangeLeft.share.toFixed(3)}" aria-hidden="true"></meter></tr>${advice}`;
}

function strategyOf({ snowflake, ordered }: SequenceView): string {
  if (ordered) return `ordered, at ${ordered.highest}`;
  if (!snowflake) return "auto-increment";
  const { workerNumber } = snowflake;
  return workerNumber === undefined ? "Snowflake" : `Snowflake, worker number ${workerNumber}`;
}

function durationOf(seconds: number): string {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return `${whole.format(Math.floor(seconds / 3600))} h`;
}
