import {
  type AssignRequest,
  EntryKind,
  type FindNumberRequest,
  type ListNumbersRequest,
  type ListNumbersResponse,
  type NumberEntry,
} from "../../proto/index.js";
import { quote, TicketdError } from "../common/errors.js";
import type { FakeSequence } from "./fake-sequence.js";

const byBytes = (a = "", b = "") => Buffer.compare(Buffer.from(a), Buffer.from(b));

/** The entries of a fake gapless sequence. */
export class FakeLedger {
  readonly #sequence: FakeSequence;
  /** By scope and key, in the order of their calls. */
  readonly #entries = new Map<string, NumberEntry>();

  constructor(sequence: FakeSequence) {
    if (!sequence.definition.gapless) throw sequence.wrongStrategy("is not gapless. Use next");
    this.#sequence = sequence;
  }

  assign({ scope = "", key, date }: AssignRequest): NumberEntry {
    const period = this.#sequence.periodOf(date);
    const id = JSON.stringify([scope, key]);
    const earlier = this.#entries.get(id);
    if (earlier && date !== undefined && earlier.period !== period) {
      throw new TicketdError("KEY_REUSED", `key ${quote(key)} has a number in another period`);
    }
    if (earlier) return earlier;
    const number = this.#sequence.take(1, scope, period);
    const text = this.#sequence.template.format(number, { scope, period });
    const kind = EntryKind.ENTRY_KIND_ASSIGNED;
    const entry = { scope, period, number, key, text, assignedAt: new Date(), caller: "", kind };
    this.#entries.set(id, entry);
    return entry;
  }

  find({ scope = "", key, number, date }: FindNumberRequest): NumberEntry {
    const period = this.#sequence.periodOf(date);
    const matches = (entry: NumberEntry) =>
      key === undefined ? entry.number === number && entry.period === period : entry.key === key;
    const entry = [...this.#entries.values()].find((one) => one.scope === scope && matches(one));
    if (entry) return entry;
    throw new TicketdError("UNKNOWN_NUMBER", "the ledger has no such entry");
  }

  list({ scope, date, pageSize, pageToken }: ListNumbersRequest): ListNumbersResponse {
    const period = date === undefined ? undefined : this.#sequence.periodOf(date);
    const all = [...this.#entries.values()]
      .filter((one) => one.scope === (scope ?? one.scope) && one.period === (period ?? one.period))
      .sort((a, b) => byBytes(a.scope, b.scope) || byBytes(a.period, b.period));
    const end = Number(pageToken) + (pageSize || all.length);
    const nextPageToken = end < all.length ? String(end) : "";
    return { entries: all.slice(Number(pageToken), end), nextPageToken };
  }
}
