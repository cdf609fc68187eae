// The status page, as HTML.
import { NodeState } from "../../../proto/index.js";
import { withFlags } from "../../api/cures.js";
import { urgencyOf } from "../../api/sequence-views.js";
import type { Reporter } from "../../api/status.js";
import { describeNodeProblem, isBlocking } from "../../core/protocol/node-problem.js";
import type { Usage } from "../usage.js";
import { CONTENT_SECURITY_POLICY, SCRIPT, STYLE } from "./assets.js";
import { markup, type Tone, withCode } from "./markup.js";
import { keyOf, Rates } from "./rates.js";
import {
  callerTable,
  counted,
  failureTable,
  nodeTable,
  type PageData,
  sequenceTable,
} from "./tables.js";

export const PAGE_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": CONTENT_SECURITY_POLICY,
  "cache-control": "no-store",
};

/** Gives a function that makes the page, with the sequences that have `find` in their name. */
export function createStatusPage(
  report: Reporter,
  usage: Usage,
): (find: string) => Promise<string> {
  const rates = new Rates();
  return async (find) => {
    const wanted = find.trim().toLowerCase();
    const found = await report({ isSought: (name) => wanted !== "" && name.includes(wanted) });
    const uses = usage.list();
    const issued = new Map([
      ...found.sequences.flatMap(({ name, issued }) => (issued ? [[name, issued] as const] : [])),
      ...uses.map((use) => [keyOf(use), use.issued] as const),
    ]);
    return renderPage({
      ...found,
      uses,
      failures: usage.failures(),
      rates: rates.measure({ atMs: performance.now(), issued }),
      find,
      wanted,
    });
  };
}

function renderPage(data: PageData): string {
  const { version, clusterId } = data.status;
  // The others stand in their nodes' rows.
  const headlined = data.problems.filter(
    (one) => isBlocking(one) || one.code === "server-clock" || (!one.address && !one.offset),
  );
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
  <p id="about" class="dim">ticketd ${version} · cluster <span id="cluster">${clusterId || "not known yet"}</span></p>
  ${headlined.map((problem) => markup`<p>${withCode(withFlags(describeNodeProblem(problem), data.flags))}</p>`)}
</header>
<h2>Nodes</h2>
<section id="nodes" data-live>${nodeTable(data)}</section>
<section id="failures" data-live>${failureTable(data)}</section>
<form role="search">
  <h2>Sequences</h2>
  <input type="search" name="find" value="${data.find}" maxlength="200" autocomplete="off"
    placeholder="Find by name" aria-label="Find a sequence by name">
</form>
<section id="sequences" data-live>${sequenceTable(data)}</section>
<section id="callers" data-live>${callerTable(data)}</section>
<footer class="dim">
  Run the commands on this server's machine, and fill in the words in capitals.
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
  if (problems.some(({ code }) => code === "draining")) return ["bad", "Not ready: shutting down"];
  if (!status.ready) return ["bad", "Not ready: no node can give IDs"];
  if (!status.nodes.some(({ state }) => state === NodeState.NODE_STATE_UP))
    return ["bad", "Serving only the IDs that it holds: no node is up"];
  const troubled = sequences.filter((view) => urgencyOf(view) > 0).map(({ verdict }) => verdict);
  const blocked = troubled.filter(({ state }) => state === "blocked").length;
  if (blocked > 0) return ["bad", `${counted(blocked, "sequence")} cannot get further IDs`];
  const warnings = problems.length + troubled.flatMap((verdict) => verdict.problems).length;
  if (warnings > 0) return ["warn", `Serving, with ${counted(warnings, "warning")}`];
  const inUse = sequences.filter(({ retired, lastUsedMs }) => !retired && lastUsedMs > -Infinity);
  if (inUse.length === 0) return ["good", "Ready, with no sequence in use"];
  return ["good", `Serving ${counted(inUse.length, "sequence")}, with no warning`];
}
