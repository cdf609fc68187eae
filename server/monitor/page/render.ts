// The status page, as HTML.
import { type GetStatusResponse, NodeState, type NodeStatus } from "../../../proto/index.js";
import {
  describeNodeProblem,
  isBlocking,
  type NodeProblem,
} from "../../core/protocol/node-problem.js";
import { SCRIPT, STYLE } from "./assets.js";
import { markup, withCode } from "./markup.js";
import { callerTable, type SequenceData, sequenceTable } from "./sequence-tables.js";
import { counted, type Row, table, type Tone, wholeOf } from "./table.js";

export interface PageData extends SequenceData {
  readonly status: Omit<GetStatusResponse, "sequences" | "warnings" | "problems">;
  /** Of nodes and clocks. */
  readonly problems: readonly NodeProblem[];
  /** Those of them that stand under the headline, and not only in a node's row. */
  readonly headlined: readonly NodeProblem[];
  readonly failedCalls: number;
}

const STATES: Partial<Record<NodeState, string>> = {
  [NodeState.NODE_STATE_DOWN]: "down",
  [NodeState.NODE_STATE_FENCED]: "fenced",
};

export function renderPage(data: PageData): string {
  const { version, clusterId, step, membershipVersion, nodes } = data.status;
  const [tone, headline] = headlineOf(data);
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${headline} · ticketd</title>
<link rel="icon" href="data:,">
<noscript><meta http-equiv="refresh" content="5"></noscript>
<style>${{ html: STYLE }}</style>
<body>
<p id="lost" role="alert" hidden></p>
<header id="verdict" class="${tone}" data-live>
  <h1 aria-live="polite">${headline}</h1>
  <p id="about" class="dim">ticketd ${version} · cluster <span id="cluster">${clusterId || "not known yet"}</span> ·
    step ${step} · membership version ${String(membershipVersion)}</p>
  ${data.headlined.map((problem) => markup`<p>${withCode(describeNodeProblem(problem))}</p>`)}
</header>
<h2>Nodes</h2>
<section id="nodes" data-live>${table(["Node", "State", "Offset", "Clock skew"], nodes.map(nodeRow))}</section>
<form role="search">
  <h2>Sequences</h2>
  <input type="search" name="find" value="${data.find}" maxlength="200" autocomplete="off"
    placeholder="Find by name" aria-label="Find a sequence by name">
</form>
<section id="sequences" data-live>${sequenceTable(data)}</section>
<section id="callers" data-live>${callerTable(data)}</section>
<footer class="dim">
  <span id="failures" data-live>${counted(data.failedCalls, "failed call")} since this server started.</span>
  It judges the sequences that it has been asked for; <code>ticketd check</code> judges all.
  Refreshed every 2 s. <a href="metrics">Metrics</a>
</footer>
<script type="module">${{ html: SCRIPT }}</script>
</body>
</html>
`.html;
}

/** The worst that the server knows. */
function headlineOf({ status, problems, sequences }: PageData): [Tone, string] {
  if (problems.some(isBlocking)) return ["bad", "Nodes are in conflict, and need a person"];
  if (!status.nodes.some(({ state }) => state === NodeState.NODE_STATE_UP)) {
    const effect = status.ready ? "Living off reserves" : "Not ready";
    return ["bad", `${effect}: no node can be reserved from`];
  }
  const verdicts = sequences.filter(({ retired }) => !retired).map(({ verdict }) => verdict);
  const blocked = verdicts.filter(({ state }) => state === "blocked").length;
  if (blocked > 0) return ["bad", `${counted(blocked, "sequence")} cannot get further IDs`];
  if (!status.ready) return ["bad", "Not ready"];
  const warnings = problems.length + verdicts.flatMap((verdict) => verdict.problems).length;
  if (warnings > 0) return ["warn", `Serving, with ${counted(warnings, "warning")}`];
  if (verdicts.length === 0) return ["good", "Ready, with no sequence in use"];
  return ["good", `Serving ${counted(verdicts.length, "sequence")}, with no warning`];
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
