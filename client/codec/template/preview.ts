import { periodOf, prefixOf, today } from "./periods.js";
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

/** What a template's texts look like on a day, by default today. It needs no secret, and tells none. */
export function previewTemplate(sequence: TemplatedSequence, day?: string): TemplatePreview {
  const { hasScope, min, max, dated, days, periodSize, rfRoom } = checked(sequence);
  const template = createTemplate(sequence, { secret: new Uint8Array(16) });
  const scope = rfRoom === undefined ? "acme" : "ACME".slice(0, rfRoom);
  const asked = day ?? today(days);
  // A clock that is far out still gets a sample.
  const date = periodOf(asked, dated) ? asked : "2026-12-31";
  const floor = dated && periodSize ? prefixOf(date, dated) * periodSize : 0n;
  return {
    sample: template.format(floor + min, { scope: hasScope ? scope : "", date }),
    longest: template.format(floor + max, { date }),
    hasScope,
  };
}
