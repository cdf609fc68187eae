// The file of `number advance`, `import` and `verify`.
import type { NumberToImport } from "../../../../../client/admin/ledger-changes.js";
import type { Template } from "../../../../../client/codec/template/template.js";
import { messageOf, quote } from "../../../../../client/common/errors.js";
import { checkKey, checkScope } from "../../../../../client/common/limits.js";
import { EntryKind, type NumberAdvance, type Sequence } from "../../../../../proto/index.js";
import { unguarded } from "../../../output/csv.js";
import {
  checkNearMisses,
  instantOf,
  literalOf,
  missing,
  type Sighting,
  valueOf,
  wholeNumberOf,
} from "./cells.js";
import { Dates, type Dating, fitsDay } from "./dates.js";
import { type Columns, lineError, type Row, Table } from "./table.js";

const TOTAL =
  /^((grand )?(total|sum)s?|(gesamt)?(summe|ergebnis)|gesamt|total général|totale?):?$/i;

/** What a file is read against. */
export interface Ledger {
  readonly sequence: Sequence;
  readonly template: Pick<Template, "parse"> | undefined;
  readonly scopes: ReadonlySet<string>;
}

export interface Rows<Item> {
  readonly items: Item[];
  /** The line of each. */
  readonly lines: number[];
  /** What the user should hear of how it was read. */
  readonly notes: string[];
}

export function readAdvances(path: string, ledger: Ledger): Rows<NumberAdvance> {
  const columns = { needed: [["scope"], ["past", "text"]], optional: ["date", "period"] };
  const reader = new Reader(path, columns, ledger);
  return reader.read("past", (row) => {
    const scope = reader.scopeOf(row);
    const { number, period } = reader.numberOf(row, "past", scope, "period");
    return period ? { scope, past: number, date: period } : { scope, past: number };
  });
}

/** `scope` stands in for a column of that name. A comparison needs no more of a date than its period. */
export function readDocuments(
  path: string,
  ledger: Ledger,
  { scope: given = "", toImport }: { scope?: string; toImport: boolean },
): Rows<NumberToImport & { scope: string; shownDate?: string }> {
  const optional = ["scope", "date", "period", "kind", "firstNumber", "assignedAt", "caller"];
  const reader = new Reader(path, { needed: [["key"], ["number", "text"]], optional }, ledger);
  const { table } = reader;
  const showsScope = table.has("text") && ledger.sequence.template?.includes("{scope}");
  const rows = reader.read("number", (row) => {
    const scope = table.has("scope") ? reader.scopeOf(row) : showsScope ? undefined : given;
    const kind = kindOf(row);
    const key = kind === EntryKind.ENTRY_KIND_ASSIGNED ? reader.keyOf(row) : undefined;
    const { shownDate, ...read } = reader.numberOf(
      row,
      "number",
      scope,
      toImport && key ? "day" : "period",
    );
    if (!toImport) return { ...read, key, shownDate };
    const [first, time] = [valueOf(row.cell("firstNumber")), valueOf(row.cell("assignedAt"))];
    const caller = row.cell("caller")?.text;
    return {
      ...{ ...read, key, kind, date: key && read.date },
      firstNumber: key || !first ? undefined : reader.wholeNumber("firstNumber", first),
      assignedAt: time ? instantOf("assignedAt", time) : undefined,
      caller: caller && reader.isOurs ? unguarded(caller) : caller,
    };
  });
  if (!table.has("scope") && !showsScope && !given && table.skipped.length > 0) {
    rows.notes.push(
      `--file has no column "scope", so its rows are of the empty scope. ` +
        `These columns are skipped: ${table.skipped.map(quote).join(", ")}`,
    );
  }
  return rows;
}

/** An application's own column of that name may say "invoice". */
function kindOf(row: Row): EntryKind {
  const kind = row.cell("key")?.text ? undefined : valueOf(row.cell("kind"))?.toLowerCase();
  if (kind === "advanced") return EntryKind.ENTRY_KIND_ADVANCED;
  return kind === "lost" ? EntryKind.ENTRY_KIND_LOST : EntryKind.ENTRY_KIND_ASSIGNED;
}

class Reader {
  readonly table: Table;
  /** `number list --csv` wrote it. */
  readonly isOurs: boolean;
  readonly #ledger: Ledger;
  readonly #dates: Dates;
  readonly #scopes = new Map<string, Sighting>();
  readonly #notes = new Set<string>();
  /** Set while every number so far could be a text too, and false once one could not. */
  #likeTexts: Error | false | undefined;

  constructor(path: string, columns: Columns, ledger: Ledger) {
    this.table = new Table(path, columns);
    this.isOurs = this.table.has("kind") && this.table.has("firstNumber");
    this.#ledger = ledger;
    this.#dates = new Dates(ledger.sequence);
  }

  /** Leaves out a row that is the total of the column `summed`. */
  read<Item>(summed: "past" | "number", itemOf: (row: Row) => Item): Rows<Item> {
    const [items, lines] = [[] as Item[], [] as number[]];
    let [sum, highest, doubt] = [0n, 0n, undefined as Error | undefined];
    this.table.eachRow((row) => {
      const number = wholeNumberOf(valueOf(row.cell(summed)) ?? "", this.table.delimiter) ?? 0n;
      const [scope, key] = [row.cell("scope"), row.cell("key")];
      const { text = "", quoted = false } = (key?.text ? key : scope) ?? {};
      const isKnown = !key?.text && (this.#scopes.has(text) || this.#ledger.scopes.has(text));
      const isSum = number === sum && sum > 0n && !isKnown && !this.isOurs;
      if (isSum && TOTAL.test(text)) {
        this.#notes.add(`--file, line ${row.line}: ${quote(text)} is skipped, as a total`);
        return;
      }
      // The third document of any series has the sum of the first two.
      const isNext = key !== undefined && number <= highest + 1n;
      const isNamedSo = TOTAL.test(text) && !isKnown && !this.isOurs && items.length > 0;
      const why = isNamedSo ? "it is the last row" : `its ${summed} is the sum of the rows above`;
      doubt =
        !quoted && (isNamedSo || (isSum && !isNext && items.length > 1))
          ? lineError(
              row.line,
              `${quote(text)} is unclear: ${why}. If it is a total, take it out. If it is not, put it in quotes`,
            )
          : undefined;
      items.push(itemOf(row));
      lines.push(row.line);
      sum += number;
      if (number > highest) highest = number;
    });
    if (doubt) throw doubt;
    if (this.#likeTexts) throw this.#likeTexts;
    const misses = checkNearMisses(this.#scopes, this.#ledger.scopes);
    return { items, lines, notes: [...this.#notes, ...misses] };
  }

  scopeOf(row: Row): string {
    const scope = this.#literal("scope", row);
    if (this.#scopes.has(scope)) return scope;
    checkScope(scope);
    this.#scopes.set(scope, { line: row.line, quoted: row.cell("scope")?.quoted ?? false });
    return scope;
  }

  keyOf(row: Row): string {
    const key = this.#literal("key", row);
    checkKey(key);
    return key;
  }

  wholeNumber(name: string, text: string): bigint {
    const number = wholeNumberOf(text, this.table.delimiter);
    if (number !== undefined) return number;
    throw new Error(
      `${name} must be a whole number in plain digits, such as 1041; got ${quote(text)}`,
    );
  }

  /** The number and the date that a row's cells agree on. With no `scope`, its text shows one. */
  numberOf(row: Row, name: string, scope: string | undefined, counts: "day" | "period") {
    const written = valueOf(row.cell(name));
    const plain = written ? wholeNumberOf(written, this.table.delimiter) : undefined;
    // Beside `past`, a column of that name is the user's own.
    const cell = this.table.has("past") ? undefined : row.cell("text");
    const text = this.isOurs ? cell && unguarded(cell.text) : valueOf(cell);
    if (written && plain !== undefined && !text) this.#doubtDigits(row, name, written, scope);
    // Applications keep the printed text in a column of any name.
    const parsed = written && plain === undefined ? this.#parse(name, written, scope) : undefined;
    const shown = text ? this.#parse("text", text, scope) : parsed;
    const number = plain ?? parsed?.id ?? shown?.id;
    if (number === undefined) throw missing(this.table.has(name) ? name : "text", row);
    const { date, period = shown?.period } = this.#datingOf(row, counts);
    const fits =
      (shown?.period ?? period) === period && fitsDay(shown?.date ?? "", date ?? shown?.date ?? "");
    if (shown && !(fits && shown.id === number)) {
      const of = (day: string | undefined) => (day ? ` of ${day}` : "");
      throw new Error(
        `${quote(text ?? written ?? "")} is number ${shown.id}${of(shown.date ?? shown.period)}, ` +
          `but the row has ${number}${of(date ?? period)}`,
      );
    }
    if (this.#ledger.sequence.gapless?.dated && !period) {
      if (this.table.has("date") || this.table.has("period")) throw missing("date", row);
      throw new Error('the sequence is dated, so the header needs a column "date"');
    }
    const day = date ?? (counts === "day" ? this.#dayLike(shown?.date, period) : undefined);
    return {
      scope: scope ?? shown?.scope ?? "",
      number,
      period,
      date: day,
      shownDate: shown?.date,
    };
  }

  /** A text may be all digits, as 0000422 is for 42 with a check digit. Some numbers pass for one by chance. */
  #doubtDigits(row: Row, name: string, written: string, scope: string | undefined): void {
    const isPadded = written.startsWith("0");
    if (this.#likeTexts === false && !isPadded) return;
    let id: bigint | undefined;
    try {
      id = /^\d+$/.test(written) ? this.#parse(name, written, scope).id : undefined;
    } catch {
      // It is no text.
    }
    if (id === undefined || id === BigInt(written)) {
      this.#likeTexts = false;
      return;
    }
    const why =
      `${name} ${written} is unclear: it is also the text of number ${id}. If the column holds texts, ` +
      `name it "text". If it holds numbers, write +${BigInt(written)}`;
    if (isPadded) throw new Error(why);
    this.#likeTexts ??= lineError(row.line, why);
  }

  #datingOf(row: Row, counts: "day" | "period"): Dating {
    const isDated = this.#ledger.sequence.gapless?.dated !== undefined;
    const date = isDated || counts === "day" ? valueOf(row.cell("date")) : undefined;
    const period = isDated ? valueOf(row.cell("period")) : undefined;
    const ofDate = date ? this.#dates.read("date", date, counts) : undefined;
    const ofPeriod = period ? this.#dates.read("period", period, "period").period : ofDate?.period;
    if (!ofDate || ofDate.period === ofPeriod) return { date: ofDate?.date, period: ofPeriod };
    throw new Error(`its date, ${date}, is not in its period, ${period}`);
  }

  /** The ledger keeps no text, and needs a day to write it again. */
  #dayLike(shown: string | undefined, period: string | undefined): string | undefined {
    if (shown === undefined || /^[\d-]{10}$/.test(shown)) return shown;
    this.#notes.add(
      "--file has texts that show only part of a date. Each gets the first day that fits: " +
        'add a column "date" to keep the real ones',
    );
    return this.#dates.firstDayLike(shown, period);
  }

  #parse(name: string, text: string, scope: string | undefined): ReturnType<Template["parse"]> {
    const { template } = this.#ledger;
    if (!template) return { id: this.wholeNumber(name, text), scope: "", period: undefined };
    try {
      return template.parse(text, { scope });
    } catch (cause) {
      const why =
        name === "text"
          ? `its text cannot be read: ${messageOf(cause)}`
          : `${name} must be a whole number in plain digits, or a text; ${messageOf(cause)}`;
      throw new Error(why, { cause });
    }
  }

  #literal(name: "scope" | "key", row: Row): string {
    const cell = row.cell(name);
    const isAsWritten = this.isOurs && cell && (cell.quoted || /^'|^$/.test(cell.text));
    const text = isAsWritten ? unguarded(cell.text) : literalOf(name, row, this.table.delimiter);
    if (!text.includes("\uFFFD")) return text;
    throw new Error(`the ${name} ${quote(text)} is not UTF-8. Save the file as "CSV UTF-8"`);
  }
}
