import { createTemplate, type Template } from "../../client/codec/template/template.js";
import { templateSpec } from "../core/catalog/templates.js";
import type { FollowedSequence } from "../core/serving/followed-sequence.js";

const made = new WeakMap<FollowedSequence, { revision: number; template: Template }>();

/** Nothing, if the sequence has no template. */
export function templateOf(sequence: FollowedSequence): Template | undefined {
  const { text, revision, current } = sequence;
  if (!text) return undefined;
  const known = made.get(sequence);
  if (known?.revision === revision) return known.template;
  const template = createTemplate(templateSpec(current, text.template), { secret: text.secret });
  made.set(sequence, { revision, template });
  return template;
}
