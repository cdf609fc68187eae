import {
  createTemplate,
  type Template,
  type TextContext,
} from "../../client/codec/template/template.js";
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

/** Throws if a gapless call's text could not be written. That never depends on its number. */
export function checkWritable(sequence: FollowedSequence, { scope, date }: TextContext): void {
  const { text, current } = sequence;
  if (!text || !/\{(rf|doc_)/.test(text.template)) return;
  // A call with no date is of today, which any day can stand for.
  templateOf(sequence)?.format(current.start ?? 1n, { scope, date: date ?? "2026-12-31" });
}
