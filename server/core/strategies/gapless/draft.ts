// The third step of a round: answering the known keys, and numbering the rest.
import { quote, TicketdError } from "../../../../client/common/errors.js";
import type { Entry, Place } from "../../protocol/ledger.js";
import { larger } from "../../protocol/records.js";
import type { GaplessDefinition } from "./definition.js";
import type { Advanced } from "./numbers.js";
import type { ScopeView } from "./scope-view.js";
import type { Advance, Assignment, Import } from "./tasks.js";

export interface Circumstances {
  /** With its current settings. */
  readonly definition: GaplessDefinition;
  readonly nowMs: number;
  /** An advance then stands for entries that were lost. */
  readonly closed: boolean;
  readonly storesDates: boolean;
}

/** The next batch of one scope, as it is put together. Nothing that it answers holds until that is decided. */
export class Draft {
  readonly entries: Entry[];
  readonly #now: Circumstances;
  readonly #byKey = new Map<string, Entry>();
  readonly #highest = new Map<string, bigint>();
  /** The entries that have a key. Only an import needs them. */
  #byNumber: Map<string, Entry> | undefined;
  /** Where in `entries` the run is that imports are filling. */
  #fillingAt = -1;

  /** The view must have been asked about all that the draft is. It throws if the nodes have a conflict. */
  constructor(view: Pick<ScopeView, "lost" | "entries">, now: Circumstances) {
    this.#now = now;
    this.entries = view.lost();
    for (const entry of view.entries()) this.#know(entry);
  }

  highestIn(period: string): bigint {
    return this.#highest.get(period) ?? this.#now.definition.start - 1n;
  }

  entryOf(key: string): Entry | undefined {
    return this.#byKey.get(key);
  }

  entryAt(place: Place): Entry | undefined {
    this.#byNumber ??= new Map([...this.#byKey.values()].map((entry) => [nameOf(entry), entry]));
    return this.#byNumber.get(nameOf(place));
  }

  assign(request: Assignment, caller: string): Entry | TicketdError {
    const { scope, period, key, date, dateGiven } = request;
    const { definition, nowMs: atMs, storesDates } = this.#now;
    const known = this.entryOf(key);
    if (known) return dateGiven && known.period !== period ? keyReused(known) : known;
    const number = this.highestIn(period) + 1n;
    if (number > definition.max) return exhausted(definition, request);
    const kind = "assigned";
    const entry: Entry = { kind, scope, period, first: number, number, key, atMs, caller };
    return this.#add(storesDates ? { ...entry, date } : entry);
  }

  advance({ scope, period, past }: Advance, caller: string): Advanced {
    const before = this.highestIn(period);
    if (past > before) this.#add(this.#runTo({ scope, period, number: past }, caller));
    return { scope, period, before, highest: this.highestIn(period) };
  }

  /** Says whether it recorded a key. A period's rows are to come in order, or a run may find no room. */
  import({ entry }: Import, caller: string): boolean | TicketdError {
    const { scope, period, first, number, key } = entry;
    if (!key) {
      if (number <= this.highestIn(period)) return false;
      this.#makeRoomUpTo({ scope, period, number: first - 1n }, caller);
      this.#add({ ...entry, first: this.highestIn(period) + 1n });
      this.#fillingAt = -1;
      return false;
    }
    const [ofKey, ofNumber] = [this.entryOf(key), this.entryAt(entry)];
    if (ofKey && ofKey === ofNumber) return false;
    const other = ofKey ?? ofNumber;
    if (other) return taken(entry, other);
    this.#makeRoomUpTo(entry, caller);
    this.#add(entry);
    return true;
  }

  /** An import lies within a run. Rows that follow each other share one. */
  #makeRoomUpTo(place: Place, caller: string): void {
    const highest = this.highestIn(place.period);
    if (place.number <= highest) return;
    const filling = this.entries[this.#fillingAt];
    if (filling?.period === place.period && filling.number === highest) {
      this.entries[this.#fillingAt] = this.#know({ ...filling, number: place.number });
    } else {
      this.#fillingAt = this.entries.length;
      this.#add(this.#runTo(place, caller));
    }
  }

  #runTo({ scope, period, number }: Place, caller: string): Entry {
    const { closed, nowMs: atMs } = this.#now;
    const first = this.highestIn(period) + 1n;
    return {
      kind: closed ? "lost" : "advanced",
      scope,
      period,
      first,
      number,
      key: "",
      atMs,
      caller,
    };
  }

  #add(entry: Entry): Entry {
    this.entries.push(entry);
    return this.#know(entry);
  }

  #know(entry: Entry): Entry {
    const { key, period, number } = entry;
    this.#highest.set(period, larger(number, this.highestIn(period)));
    if (key) {
      this.#byKey.set(key, entry);
      this.#byNumber?.set(nameOf(entry), entry);
    }
    return entry;
  }
}

const nameOf = ({ period, number }: Place) => `${period} ${number}`;

export const inPeriod = (period: string) => period && ` in the period that began on ${period}`;

function keyReused({ key, scope, number, period }: Entry): TicketdError {
  return new TicketdError(
    "KEY_REUSED",
    `key ${quote(key)} of scope ${quote(scope)} has number ${number}${inPeriod(period)}, ` +
      "and the date lies in another. A key has one number for good: give a new document a new key",
  );
}

function taken(row: Entry, other: Entry): TicketdError {
  return new TicketdError(
    "KEY_REUSED",
    `in scope ${quote(row.scope)}, key ${quote(row.key)} cannot have number ${row.number}${inPeriod(row.period)}: ` +
      `key ${quote(other.key)} has number ${other.number}${inPeriod(other.period)}. ` +
      "A key has one number for good, and a number one key",
  );
}

function exhausted({ name, max }: GaplessDefinition, { scope, period }: Assignment): TicketdError {
  return new TicketdError(
    "SEQUENCE_EXHAUSTED",
    `scope ${quote(scope)} of sequence "${name}" has reached its maximum, ${max}` +
      `${period && `,${inPeriod(period)}`}. ` +
      `Raise that with \`ticketd sequence update ${name} --max N\``,
  );
}
