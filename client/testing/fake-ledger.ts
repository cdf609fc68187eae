import {
  type AssignRequest,
  EntryKind,
  type FindNumberRequest,
  type ImportedNumber,
  type LastNumberRequest,
  type ListNumbersRequest,
  type ListNumbersResponse,
  type NumberEntry,
} from "../../proto/index.js";
import { entryText } from "../codec/template/template.js";
import { quote, TicketdError } from "../common/errors.js";
import type { FakeSequence } from "./fake-sequence.js";

type Place = Pick<NumberEntry, "scope" | "period">;

const byBytes = (a = "", b = "") => Buffer.compare(Buffer.from(a), Buffer.from(b));
const keyOf = (...parts: unknown[]) => parts.map(String).join("\0");
const keyed = { kind: EntryKind.ENTRY_KIND_ASSIGNED, caller: "" };

/** The entries of a fake gapless sequence. */
export class FakeLedger {
  readonly #sequence: FakeSequence;
  /** By scope and key. The numbers between them were advanced past. */
  #entries = new Map<string, NumberEntry>();

  constructor(sequence: FakeSequence) {
    if (!sequence.definition.gapless) throw sequence.wrongStrategy("is not gapless. Use next");
    this.#sequence = sequence;
  }

  assign({ scope = "", key, date: given }: AssignRequest): NumberEntry {
    const date = given || this.#sequence.today();
    const place = { scope, period: this.#sequence.periodOf(date), date };
    const earlier = this.#entries.get(keyOf(scope, key));
    if (earlier && given && earlier.period !== place.period) {
      throw new TicketdError("KEY_REUSED", `key ${quote(key)} has a number in another period`);
    }
    if (earlier) return earlier;
    // A text that cannot be written takes no number.
    this.#sequence.template.format(this.#sequence.start, place);
    const number = this.#sequence.take(1, scope, place.period);
    const text = this.#sequence.template.format(number, place);
    const entry = { ...keyed, ...place, number, key, text, assignedAt: new Date() };
    this.#entries.set(keyOf(scope, key), entry);
    return entry;
  }

  /** Returns how many keys were new. A bad row changes nothing. */
  import(rows: readonly ImportedNumber[], dryRun: boolean | undefined): number {
    const entries = new Map(this.#entries);
    const numberOf = ({ scope, period, number }: Place & { number: bigint }) =>
      keyOf(scope, period, number);
    const byNumber = new Map([...entries.values()].map((entry) => [numberOf(entry), entry]));
    const places = rows.map(({ scope = "", key, number, date, ...row }, at) => {
      const day = date ?? row.period;
      if (!day && this.#sequence.definition.gapless?.dated)
        throw new TicketdError("INVALID_ARGUMENT", `row ${at + 1}: it needs a date or a period`);
      const place = { scope, period: this.#sequence.periodOf(day), number };
      if (!key) return place;
      const held = entries.get(keyOf(scope, key)) ?? byNumber.get(numberOf(place));
      if (held && (held.key !== key || numberOf(held) !== numberOf(place))) {
        const why = `key ${quote(held.key)} has ${held.text}, so ${quote(key)} cannot have ${number}`;
        throw new TicketdError("KEY_REUSED", `row ${at + 1}: ${why}`);
      }
      const { assignedAt = new Date(), caller = "" } = row;
      const text = this.#sequence.template.format(number, { ...place, date });
      const entry = held ?? {
        ...keyed,
        ...place,
        key,
        date,
        text,
        assignedAt,
        caller,
        imported: true,
      };
      entries.set(keyOf(scope, key), entry);
      byNumber.set(numberOf(place), entry);
      return place;
    });
    const imported = entries.size - this.#entries.size;
    if (dryRun) return imported;
    this.#entries = entries;
    for (const { scope, period, number } of places) this.#sequence.advance(number, scope, period);
    return imported;
  }

  find({ scope = "", key, number = 0n, date }: FindNumberRequest): NumberEntry {
    if (key !== undefined) return found(this.#entries.get(keyOf(scope, key)));
    const all = this.#entriesOf({ scope, period: this.#sequence.periodOf(date) });
    return found(
      all.find((one) => (one.firstNumber ?? one.number) <= number && number <= one.number),
    );
  }

  last({ scope = "", date }: LastNumberRequest): NumberEntry {
    return found(this.#entriesOf({ scope, period: this.#sequence.periodOf(date) }).at(-1));
  }

  list({ scope, date, pageSize, pageToken }: ListNumbersRequest): ListNumbersResponse {
    const period = date === undefined ? undefined : this.#sequence.periodOf(date);
    const all = this.#sequence
      .places()
      .filter((one) => one.scope === (scope ?? one.scope) && one.period === (period ?? one.period))
      .sort((a, b) => byBytes(a.scope, b.scope) || byBytes(a.period, b.period))
      .flatMap((place) => this.#entriesOf(place));
    const end = Number(pageToken) + (pageSize || all.length);
    const nextPageToken = end < all.length ? String(end) : "";
    return { entries: all.slice(Number(pageToken), end), nextPageToken };
  }

  /** In order, with a run for the numbers that have no key. */
  #entriesOf({ scope, period }: Place): NumberEntry[] {
    const all: NumberEntry[] = [];
    const skipThrough = (number: bigint) => {
      const firstNumber = (all.at(-1)?.number ?? this.#sequence.start - 1n) + 1n;
      if (number < firstNumber) return;
      const run = {
        scope,
        period,
        firstNumber,
        number,
        key: "",
        caller: "",
        assignedAt: undefined,
      };
      const text = entryText(this.#sequence.template, run);
      all.push({ ...run, text, kind: EntryKind.ENTRY_KIND_ADVANCED });
    };
    const own = [...this.#entries.values()].filter(
      (one) => one.scope === scope && one.period === period,
    );
    for (const entry of own.sort((a, b) => Number(a.number - b.number))) {
      skipThrough(entry.number - 1n);
      all.push(entry);
    }
    skipThrough(this.#sequence.lastOf(scope, period));
    return all;
  }
}

function found(entry: NumberEntry | undefined): NumberEntry {
  if (entry) return entry;
  throw new TicketdError("UNKNOWN_NUMBER", "the ledger has no such entry");
}
