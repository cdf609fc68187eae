// Counts a ledger's numbers, and compares them with an application's documents.
import { inLedgerOrder, periodFinder } from "../../../../client/admin/import-rows.js";
import { nameOf } from "../../../../client/admin/ledger-guards.js";
import { quote } from "../../../../client/common/errors.js";
import type { Admin } from "../../../../client/index.js";
import { EntryKind, type NumberEntry } from "../../../../proto/index.js";
import { showProgress } from "../../output/output.js";
import { fitsDay } from "./file/dates.js";
import { readDocuments, readFile } from "./file/open.js";

interface Numbered {
  readonly scope: string;
  readonly period?: string | undefined;
  readonly number: bigint;
}

interface Document extends Numbered {
  readonly key: string;
  readonly line: number;
  /** What its printed text shows of its date. */
  readonly shownDate?: string | undefined;
}

interface Finding extends Numbered {
  readonly code: "missing" | "not-in-ledger" | "numbered-otherwise" | "used-twice" | "no-document";
  readonly key?: string;
  readonly line?: number;
  readonly message: string;
}

/** Of one scope and period. */
type Tally = { scope: string; period: string | undefined } & Record<
  "first" | "last" | "assigned" | "imported" | "advanced" | "lost" | "missing",
  bigint
>;

const keyOf = ({ scope, key }: { scope: string; key: string }) => `${scope}\n${key}`;

/** Those of the file that are of the scope and period that are asked for. */
export async function documentsOf(
  admin: Admin,
  name: string,
  file: string,
  asked: { scope?: string; date?: string },
): Promise<Document[]> {
  const askedPeriod = asked.date && periodFinder(await admin.getSequence(name))(asked.date);
  const { items, lines } = await readFile(admin, name, (ledger) =>
    readDocuments(file, ledger, { scope: asked.scope, toImport: false }),
  );
  return items.flatMap(({ scope, period, number, key, shownDate }, at) =>
    key && scope === (asked.scope ?? scope) && period === (askedPeriod || period)
      ? [{ scope, period, number, key, shownDate, line: lines[at] ?? 0 }]
      : [],
  );
}

export class Audit {
  /** Complete once the last tally has been taken. */
  readonly findings: Finding[] = [];
  entries = 0;
  /** The documents that no entry has met yet. A key may be in the file twice. */
  readonly #unmet: Map<string, Document[]> | undefined;

  constructor(documents: Document[] | undefined) {
    if (!documents) return;
    this.#unmet = new Map();
    for (const [at, document] of documents.sort(inLedgerOrder).entries()) {
      const same = this.#unmet.get(keyOf(document));
      if (same) same.push(document);
      else this.#unmet.set(keyOf(document), [document]);
      const other = documents[at - 1];
      if (!other || inLedgerOrder(other, document) !== 0 || other.key === document.key) continue;
      this.#found("used-twice", document, `and so has ${quote(other.key)} in line ${other.line}`);
    }
  }

  /** Takes the entries in order, and keeps none. */
  async *tallies(entries: AsyncIterable<NumberEntry>): AsyncGenerator<Tally, void> {
    let tally: Tally | undefined;
    for await (const entry of entries) {
      const { scope, period, number, firstNumber: first = number } = entry;
      if (tally?.scope !== scope || tally.period !== period) {
        if (tally) yield tally;
        const counts = { assigned: 0n, imported: 0n, advanced: 0n, lost: 0n, missing: 0n };
        tally = { scope, period, first, last: number, ...counts };
      }
      tally.last = number;
      tally[countOf(entry)] += number - first + 1n;
      this.#check(entry);
      showProgress("Entries read", ++this.entries);
    }
    if (tally) yield tally;
    for (const document of [...(this.#unmet?.values() ?? [])].flat()) {
      this.#found("not-in-ledger", document, "and the ledger lacks that key");
    }
  }

  #check(entry: NumberEntry): void {
    const { scope, period, number, firstNumber: first = number, key } = entry;
    if (entry.missing) {
      const numbers =
        first === number ? `number ${number} is` : `numbers ${first} to ${number} are`;
      const message = `${nameOf(entry)}: ${numbers} missing, and no closing explains it`;
      this.findings.push({ code: "missing", scope, period, number, message });
    }
    if (!key || !this.#unmet) return;
    const documents = this.#unmet.get(keyOf(entry));
    this.#unmet.delete(keyOf(entry));
    if (!documents) {
      const message = `${nameOf(entry)}: key ${quote(key)} has number ${number}, and no document`;
      this.findings.push({ code: "no-document", scope, period, number, key, message });
    }
    for (const document of documents ?? []) {
      if (inLedgerOrder(document, entry) !== 0) {
        const of = period === document.period ? "" : ` in the period from ${period}`;
        this.#found("numbered-otherwise", document, `and the ledger gives it ${number}${of}`);
      } else if (entry.date && !fitsDay(document.shownDate ?? "", entry.date)) {
        const but = `but the ledger's text is ${quote(entry.text)}`;
        this.#found("numbered-otherwise", document, but);
      }
    }
  }

  #found(code: Finding["code"], document: Document, but: string): void {
    const { scope, period, number, key, line } = document;
    const message = `${nameOf(document)}: key ${quote(key)} has number ${number} in line ${line}, ${but}`;
    this.findings.push({ code, scope, period, number, key, line, message });
  }
}

function countOf({ kind, imported, missing }: NumberEntry) {
  if (kind === EntryKind.ENTRY_KIND_LOST) return missing ? "missing" : "lost";
  if (kind === EntryKind.ENTRY_KIND_ADVANCED) return "advanced";
  return imported ? "imported" : "assigned";
}
