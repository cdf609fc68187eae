import { isDeepStrictEqual } from "node:util";
import { checkTemplate } from "../../../client/codec/template/template.js";
import { TicketdError } from "../../../client/common/errors.js";
import type { Revised } from "../protocol/definition.js";
import { currentOf, highestOf, revisionOf, type SequenceRecord } from "../protocol/records.js";
import type { Runtime } from "../runtime.js";
import type { SettingsChange } from "../strategies/strategy.js";
import { strategyOf } from "../strategies/table.js";
import {
  checkSameText,
  checkText,
  proposeText,
  templateSpec,
  type TextRequest,
} from "./templates.js";

export interface Change extends SettingsChange, TextRequest {
  readonly retired?: boolean;
  /** It only rises. */
  readonly needsSchema?: number;
}

/** The record with this change at the next revision, or the record itself if it has it already. */
export function revise(
  record: SequenceRecord,
  { retired, needsSchema = 0, template, secret, ...asked }: Change,
  membershipVersion: number,
  runtime: Runtime,
): SequenceRecord {
  const current = currentOf(record);
  const strategy = strategyOf(current);
  const settings = strategy.settingsFor(current, asked);
  const [foreign] =
    Object.entries<unknown>(asked).find(
      ([key, value]) => value !== undefined && !(key in settings),
    ) ?? [];
  if (foreign) {
    throw new TicketdError(
      "WRONG_STRATEGY",
      `sequence "${current.name}" is ${strategy.title} sequence, and has no setting ${foreign}`,
    );
  }
  const revised = { ...current, ...settings };
  const held = record.settings?.text;
  if (held) {
    checkText(revised, { template, secret });
    checkSameText(current, held, { template, secret });
  }
  // A higher maximum may not fit the template.
  if (held && settings.max) checkTemplate(templateSpec(revised, held.template));
  const text = held
    ? undefined
    : proposeText(revised, { template, secret }, runtime, { isNewSequence: false });
  const wasRetired = record.settings?.retired ?? false;
  const toggled = retired !== undefined && retired !== wasRetired;
  const raised = needsSchema > (record.settings?.needsSchema ?? 0);
  if (!toggled && !text && !raised && isDeepStrictEqual(revised, current)) return record;
  // Servers may still hold reserves from before it was retired.
  const floor = toggled && wasRetired ? highestOf(record) : record.floor;
  return withNextRevision({ ...record, floor }, membershipVersion, {
    ...settings,
    ...(toggled && { retired }),
    ...(text && { text }),
    ...(raised && { needsSchema }),
  });
}

export function withNextRevision(
  record: SequenceRecord,
  membershipVersion: number,
  changes: Partial<Revised> = {},
): SequenceRecord {
  const revision = revisionOf(record) + 1;
  const madeUnder = Math.max(membershipVersion, record.settings?.madeUnder ?? 0);
  return { ...record, settings: { ...record.settings, ...changes, revision, madeUnder } };
}
