import type { GetStatusResponse } from "../../../proto/index.js";
import { surveySequences } from "../../api/sequence-views.js";
import type { IssuerRegistry } from "../../core/issuer-registry.js";
import { isBlocking } from "../../core/protocol/node-problem.js";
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
  { issuer, status }: { issuer: IssuerRegistry; status: () => GetStatusResponse },
  usage: Usage,
): (find: string) => Promise<string> {
  const rates = new Rates();
  const measure = async () => {
    const atMs = performance.now();
    const uses = usage.list();
    const sequences = await surveySequences(issuer);
    const issued = new Map([
      ...sequences.map(({ name, issued }) => [name, issued] as const),
      ...uses.map((use) => [keyOf(use), use.issued] as const),
    ]);
    return { sequences, uses, rates: rates.measure({ atMs, issued }) };
  };
  // Requests that arrive together share one pass over the sequences.
  let measuring: ReturnType<typeof measure> | undefined;
  return async (find) => {
    const measured = await (measuring ??= measure().finally(() => (measuring = undefined)));
    const { monitors, problems: found } = issuer.cluster;
    const problems = found.list();
    const inRows = new Set(["no-url", ...monitors.map((monitor) => found.at(monitor)?.code)]);
    return renderPage({
      ...measured,
      status: status(),
      problems,
      headlined: problems.filter((problem) => isBlocking(problem) || !inRows.has(problem.code)),
      failedCalls: usage.failedCalls,
      find,
    });
  };
}
