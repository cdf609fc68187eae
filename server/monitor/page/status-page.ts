import type { Reporter } from "../../api/status.js";
import type { Usage } from "../usage.js";
import { CONTENT_SECURITY_POLICY } from "./assets.js";
import { keyOf, Rates } from "./rates.js";
import { renderPage } from "./render.js";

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
    });
  };
}
