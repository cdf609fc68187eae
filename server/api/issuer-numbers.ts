// A server's source of gapless numbers: its own rounds.
import * as v from "valibot";
import type { Template } from "../../client/codec/template/template.js";
import { TicketdError } from "../../client/common/errors.js";
import { EntryKind, type NumberEntry } from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { Entry, Place } from "../core/protocol/ledger.js";
import type { Assigned, AssignRequest } from "../core/strategies/gapless/numbers.js";
import { isWorking } from "./issuer-ids.js";
import type { Meter } from "./meter.js";
import type { NumberSource, Outcome } from "./number-calls.js";
import { badPageToken } from "./requests.js";
import type { Slices } from "./slices.js";
import { checkWritable, entryText, templateOf } from "./templates.js";

const KINDS = {
  assigned: EntryKind.ENTRY_KIND_ASSIGNED,
  advanced: EntryKind.ENTRY_KIND_ADVANCED,
  lost: EntryKind.ENTRY_KIND_LOST,
};

export function issuerNumbers(
  registry: IssuerRegistry,
  meter: Meter,
  slices: Slices,
): NumberSource {
  return {
    async assign(sequence, requests, asker) {
      const numbers = await registry.numbers(sequence);
      // A batch is served as far as the quota reaches, so one of any size makes progress.
      const admitted: AssignRequest[] = [];
      let overQuota: TicketdError | undefined;
      const refusals = requests.map(({ scope = "", key, date }) => {
        const unwritable = failureOf(() => checkWritable(numbers.sequence, { scope, date }));
        if (unwritable) return unwritable;
        overQuota ??= failureOf(() => meter.take(asker, 1));
        if (!overQuota) admitted.push({ scope, key, date });
        return overQuota;
      });
      if (overQuota && admitted.length === 0) throw overQuota;
      let results: (Assigned | TicketdError)[] = [];
      try {
        results = await numbers.assign(admitted, asker);
      } finally {
        const fresh = results.filter((one) => !(one instanceof TicketdError || one.repeated));
        meter.settle(asker, sequence, admitted.length, fresh.length);
      }
      const template = templateOf(numbers.sequence);
      const outcomeOf = (result: Entry | TicketdError): Outcome =>
        result instanceof TicketdError ? result : messageOf(result, template);
      const outcomes = template
        ? await slices.map(results, asker, outcomeOf)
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
        entries: await slices.map(entries, asker, (entry) => messageOf(entry, template)),
        nextPageToken: tokenOf(next),
      };
    },
    isWorking: (sequence) => isWorking(registry, sequence),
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

const PLACE = v.pipe(
  v.string(),
  v.parseJson(),
  v.tuple([v.pipe(v.string(), v.excludes("\0")), v.string(), v.pipe(v.string(), v.digits())]),
);

/** The last page has an empty token, as the first has. */
export function tokenOf(place: Place | undefined): string {
  if (!place) return "";
  const { scope, period, number } = place;
  return Buffer.from(JSON.stringify([scope, period, String(number)])).toString("base64url");
}

export function placeOf(token: string): Place | undefined {
  if (token === "") return undefined;
  const { success, output } = v.safeParse(PLACE, Buffer.from(token, "base64url").toString());
  if (!success) throw badPageToken();
  const [scope, period, number] = output;
  return { scope, period, number: BigInt(number) };
}
