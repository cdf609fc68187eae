// What a request to create a sequence makes, and whether one that exists is what it asks for.
import { quote, TicketdError } from "../../../client/common/errors.js";
import { type Definition, isSameDefinition, isSameIdentity } from "../protocol/definition.js";
import { DATES_SCHEMA } from "../protocol/ledger.js";
import { blankRecord, currentOf, type SequenceRecord, textOf } from "../protocol/records.js";
import type { Conditions } from "../protocol/verdict.js";
import type { Runtime } from "../runtime.js";
import { checkNewZone, spellingOf } from "../strategies/calendars.js";
import { formatDefinition, strategyOf } from "../strategies/table.js";
import { advanced, type AdvanceOptions } from "./advance.js";
import { checkSameText, proposeText, type TextRequest } from "./templates.js";

export interface CreateOptions extends TextRequest, Omit<AdvanceOptions, "reopen"> {
  /** No ID is at or below it, from the first. A sequence that cannot be advanced takes only 0. */
  readonly past?: bigint;
}

/** A gapless sequence that is not dated has a zone of its own. */
type Zoned = Definition & { readonly zone?: string };

/** The record of a new sequence. It throws if there may be none such. */
export function newRecord(
  definition: Definition,
  options: CreateOptions,
  conditions: Conditions,
  runtime: Runtime,
): SequenceRecord {
  const { past } = options;
  const { version, orderedClosedVersion: openedVersion } = conditions.membership;
  const strategy = strategyOf(definition);
  strategy.checkNew?.(definition, conditions.nowMs);
  if (definition.dated) checkNewZone(definition.dated);
  const text = proposeText(definition, options, runtime, { isNewSequence: true });
  // With `past`, it stands in for a lost one, whose scopes must each be advanced before it opens.
  const startsClosed = strategy.perScope && past !== undefined;
  const settings = {
    ...(text && { text }),
    ...(startsClosed && { startsClosed }),
    ...(strategy.perScope && { needsSchema: DATES_SCHEMA }),
  };
  const record = {
    ...blankRecord(definition),
    ...(strategy.needsMajority && !startsClosed && openedVersion && { openedVersion }),
    ...((text ?? strategy.perScope) && {
      settings: { revision: 0, madeUnder: version, ...settings },
    }),
  };
  return past ? advanced(record, past, options, conditions) : record;
}

/** Programs create their sequences at every start, with the settings that they always had. */
export function isAsAsked(record: SequenceRecord, asked: Definition): boolean {
  const forms = [record.definition, currentOf(record)];
  return forms.some((form) => isSameDefinition(form, withZoneOf(form, asked)));
}

/** Throws unless the sequence is as asked. Returns what has changed since, in words. */
export function checkAsAsked(
  record: SequenceRecord,
  asked: Definition,
  options: TextRequest,
): string | undefined {
  const { name } = asked;
  const current = currentOf(record);
  if (!isAsAsked(record, asked)) {
    throw new TicketdError(
      "DEFINITION_DIFFERS",
      `sequence "${name}" exists as ${formatDefinition(current)}. ` +
        (isSameIdentity(current, withZoneOf(current, asked))
          ? `Change its settings with \`ticketd sequence update ${name}\``
          : "A sequence is never redefined: choose another name"),
    );
  }
  checkSameText(current, record.settings?.text, options);
  const flagsOf = (definition: Definition) => formatDefinition(definition).split(/ (?=--)/);
  const before = flagsOf(withZoneOf(current, asked));
  const template = options.template === undefined ? textOf(record)?.template : undefined;
  const changes = [
    ...flagsOf(current).filter((flag) => !before.includes(flag)),
    ...(template === undefined ? [] : [`--template ${quote(template)}`]),
    ...(record.settings?.retired ? ["retired"] : []),
  ];
  return changes.join(", ") || undefined;
}

/** `asked`, with its zone spelt as `stored` has it if the two are one zone. */
function withZoneOf(stored: Zoned, asked: Zoned): Zoned {
  const [own, other] = [stored, asked].map(({ dated, zone }) => dated?.zone ?? zone);
  if (!own || !other || own === other || spellingOf(own) !== spellingOf(other)) return asked;
  return asked.dated ? { ...asked, dated: { ...asked.dated, zone: own } } : { ...asked, zone: own };
}
