// A server's source of gapless numbers: its own rounds.
import { entryText, type Template } from "../../client/codec/template/template.js";
import { TicketdError } from "../../client/common/errors.js";
import { EntryKind, type NumberEntry } from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { Entry } from "../core/protocol/ledger.js";
import type { Assigned, AssignRequest } from "../core/strategies/gapless/numbers.js";
import type { Calls } from "./calls.js";
import { placeOf, tokenOf } from "./requests.js";
import { mapInSlices } from "./slices.js";
import type { Outcome, Source } from "./source-calls.js";
import { checkWritable, templateOf } from "./templates.js";

const KINDS = {
  assigned: EntryKind.ENTRY_KIND_ASSIGNED,
  advanced: EntryKind.ENTRY_KIND_ADVANCED,
  lost: EntryKind.ENTRY_KIND_LOST,
};

export function issuerNumbers(
  registry: IssuerRegistry,
  calls: Calls,
): Pick<Source, "assign" | "find" | "last" | "list"> {
  return {
    async assign({ sequence, requests }, asker) {
      const numbers = await registry.numbers(sequence);
      // A batch is served as far as the quota reaches, so one of any size makes progress.
      const admitted: AssignRequest[] = [];
      let overQuota: TicketdError | undefined;
      const refusals = requests.map(({ scope = "", key, date }) => {
        const unwritable = failureOf(() => checkWritable(numbers.sequence, { scope, date }));
        if (unwritable) return unwritable;
        overQuota ??= failureOf(() => asker.from.quota?.take(1));
        if (!overQuota) admitted.push({ scope, key, date });
        return overQuota;
      });
      if (overQuota && admitted.length === 0) throw overQuota;
      let results: (Assigned | TicketdError)[] = [];
      try {
        results = await numbers.assign(admitted, asker);
      } finally {
        const fresh = results.filter((one) => !(one instanceof TicketdError || one.repeated));
        calls.settle(asker, sequence, admitted.length, fresh.length);
      }
      const template = templateOf(numbers.sequence);
      const outcomeOf = (result: Entry | TicketdError): Outcome =>
        result instanceof TicketdError ? result : messageOf(result, template);
      const outcomes = template
        ? await mapInSlices(results, asker, outcomeOf)
        : results.map(outcomeOf);
      let next = 0;
      return refusals.map((refusal) => refusal ?? (outcomes[next++] as Outcome));
    },
    async find({ sequence, scope = "", key = "", number, date }, asker) {
      const numbers = await registry.numbers(sequence);
      const query = number === undefined ? { scope, key } : { scope, number, date };
      return messageOf(await numbers.find(query, asker), templateOf(numbers.sequence));
    },
    async last({ sequence, scope = "", date }, asker) {
      const numbers = await registry.numbers(sequence);
      return messageOf(await numbers.last({ scope, date }, asker), templateOf(numbers.sequence));
    },
    async list({ sequence, scope, date, pageSize, pageToken }, asker) {
      const after = placeOf(pageToken);
      const numbers = await registry.numbers(sequence);
      const { entries, next } = await numbers.list({ scope, date, after, limit: pageSize }, asker);
      const template = templateOf(numbers.sequence);
      return {
        entries: await mapInSlices(entries, asker, (entry) => messageOf(entry, template)),
        nextPageToken: tokenOf(next),
      };
    },
  };
}

function failureOf(check: () => void): TicketdError | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    return error as TicketdError;
  }
}

function messageOf(entry: Entry, template: Template | undefined): NumberEntry {
  const { kind, scope, number, key, caller, date, imported, missing } = entry;
  const period = entry.period || undefined;
  return {
    kind: KINDS[kind],
    scope,
    period,
    number,
    firstNumber: kind === "assigned" ? undefined : entry.first,
    key,
    text: entryText(template, { ...entry, period }),
    assignedAt: kind === "lost" ? undefined : new Date(entry.atMs),
    ...{ caller, date, imported, missing },
  };
}
