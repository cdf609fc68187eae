// The page's style and script. Both are inline, and its policy lets the browser load nothing else.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const IDIOMORPH = createRequire(import.meta.url).resolve("idiomorph/dist/idiomorph.min.js");

export const STYLE = `
:root { color-scheme: light dark; --good: #116329; --warn: #7d4e00; --bad: #b01620; --dim: #59636e; --line: #8884; }
@media (prefers-color-scheme: dark) { :root { --good: #3fb950; --warn: #d29922; --bad: #ff7b72; --dim: #9198a1; } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 1.5rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; line-height: 1.25; margin: 0; }
h2 { font-size: 1.1rem; margin: 0; }
header, #lost { border-left: 6px solid; padding: .5rem 1rem; background: #8881; margin: 0 0 1.5rem; }
header p { margin: .2rem 0 0; }
#lost { position: sticky; top: 0; z-index: 1; color: #fff; background: #b01620; border: 0; font-weight: bold; }
section { margin-bottom: 1.5rem; }
form { display: flex; flex-wrap: wrap; gap: .3rem 1rem; justify-content: space-between; align-items: center; }
input { font: inherit; padding: .2rem .5rem; scroll-margin-top: 6rem; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; }
th { color: var(--dim); font-weight: normal; }
tbody { border-top: 1px solid var(--line); }
.advice td { padding: 0 .6rem .5rem 1.6rem; }
p, .advice td, .name, .about { overflow-wrap: anywhere; }
.name { min-width: 9rem; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
td.number { white-space: nowrap; }
code { display: inline-block; background: #8882; padding: 0 .25em; border-radius: 3px; }
.about { min-width: 7rem; }
meter { width: 4rem; margin-left: .4rem; }
.good { color: var(--good); } .warn { color: var(--warn); } .bad { color: var(--bad); } .dim { color: var(--dim); }
.stale [data-live] { filter: grayscale(1); }
.stale h1::before { content: "Last seen: "; }
@media (max-width: 52rem) {
  h1 { font-size: 1.3rem; }
  thead { display: none; }
  table, tbody { display: block; }
  table { margin-top: .4rem; }
  tbody { padding: .4rem 0; }
  tr { display: flex; flex-wrap: wrap; gap: 0 1rem; }
  td, .advice td { padding: 0; }
  .name, .advice td { flex-basis: 100%; }
  [data-label]::before { content: attr(data-label) ": "; color: var(--dim); }
}
`;

/** Changes only what differs in the parts marked `data-live`, so focus and selection stay. */
export const SCRIPT = `${readFileSync(IDIOMORPH, "utf8")};
const [box, lost] = [document.querySelector("input"), document.getElementById("lost")];
let [timer, turn, answeredAt] = [setTimeout(refresh, 1000), 0, new Date()];

async function fetchPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(4000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return response.ok && page.getElementById("sequences") && page;
}

// A row that moves keeps its nodes, but the browser drops a selection in it.
function keepingSelection(change) {
  const selection = getSelection();
  const endsOf = () => [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  const [ends, wasEmpty] = [endsOf(), selection.isCollapsed];
  change();
  const [from, start, to, end] = ends;
  if (wasEmpty || !from.isConnected || !to.isConnected || endsOf().every((one, at) => one === ends[at])) return;
  const within = (node, offset) => Math.min(offset, node.length ?? node.childNodes.length);
  selection.setBaseAndExtent(from, within(from, start), to, within(to, end));
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const page = await fetchPage().catch(() => undefined);
  if (mine !== turn) return;
  if (page) {
    answeredAt = new Date();
    document.title = page.title;
    keepingSelection(() => {
      for (const part of document.querySelectorAll("[data-live]")) Idiomorph.morph(part, page.getElementById(part.id));
    });
  } else if (lost.hidden) {
    document.title = "No answer · ticketd";
    lost.textContent = "The server does not answer. What follows is from " + answeredAt.toLocaleString() + ".";
  }
  lost.hidden = Boolean(page);
  document.body.classList.toggle("stale", !page);
  timer = setTimeout(refresh, 2000);
}

box.form.addEventListener("submit", (event) => event.preventDefault());
box.addEventListener("input", () => {
  history.replaceState(null, "", box.value ? "?" + new URLSearchParams({ find: box.value }) : location.pathname);
  clearTimeout(timer);
  timer = setTimeout(refresh, 150);
});
`;

const hashOf = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `style-src ${hashOf(STYLE)}`,
  `script-src ${hashOf(SCRIPT)}`,
  "connect-src 'self'",
  "img-src data:",
  "form-action 'self'",
  "base-uri 'none'",
].join("; ");
