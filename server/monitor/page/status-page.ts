import type { GetStatusResponse } from "../../../proto/index.js";
import type { IssuerRegistry } from "../../core/issuer-registry.js";
import { surveySequences } from "../survey.js";
import { CONTENT_SECURITY_POLICY } from "./assets.js";
import { Rates } from "./rates.js";
import { renderPage } from "./render.js";

export const PAGE_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": CONTENT_SECURITY_POLICY,
  "cache-control": "no-store",
};

/** Gives a function that makes the page, with the sequences that have `find` in their name. */
export function createStatusPage(
  issuer: IssuerRegistry,
  status: () => GetStatusResponse,
): (find: string) => Promise<string> {
  const rates = new Rates();
  const measure = async () => {
    const atMs = performance.now();
    const sequences = await surveySequences(issuer);
    const issued = new Map(sequences.map(({ name, issued }) => [name, issued]));
    return { sequences, rates: rates.measure({ atMs, issued }) };
  };
  // Requests that arrive together share one pass over the sequences.
  let measuring: ReturnType<typeof measure> | undefined;
  return async (find) => {
    const measured = await (measuring ??= measure().finally(() => (measuring = undefined)));
    const { problems } = issuer.cluster;
    const warnings = [...problems.ofNodes(), ...problems.ofClocks()];
    return renderPage({ ...measured, status: status(), warnings, find });
  };
}
