import { periodOf, prefixOf } from "./periods.js";
import { checked } from "./rules.js";
import type { TemplatedSequence } from "./spec.js";
import { createTemplate } from "./template.js";

export interface TemplatePreview {
  /** The text of the first number, with "acme" for a scope. A secret has only the right form. */
  sample: string;
  /** The text of the highest number, without its scope. */
  longest: string;
  /** Whether a text is longer still, by its scope. */
  hasScope: boolean;
}

/** What a template's texts look like in the period of `today`. It needs no secret, and tells none. */
export function previewTemplate(
  sequence: TemplatedSequence,
  today = new Date().toISOString().slice(0, 10),
): TemplatePreview {
  const { tokens, min, max, dated, periodSize } = checked(sequence);
  const template = createTemplate(sequence, { secret: new Uint8Array(16) });
  const hasScope = tokens.some(({ kind }) => kind === "scope");
  // A clock that is far out still gets a sample.
  const period = dated && (periodOf(today, dated) ?? periodOf("2026-12-31", dated));
  const floor = dated && period && periodSize ? prefixOf(period, dated) * periodSize : 0n;
  return {
    sample: template.format(floor + min, { scope: hasScope ? "acme" : "", period }),
    longest: template.format(floor + max, { period }),
    hasScope,
  };
}
