// Catches a scope that is nearly one of the ledger's. Left alone, the real one would start again at 1.
import { quote } from "../../../../../client/common/errors.js";
import { lineError } from "./table.js";

/** What is left of a scope after a spreadsheet or a person has been at it. */
const likenessOf = (scope: string) =>
  scope
    .normalize("NFKC")
    .replace(/\s+/g, " ")
    .trim()
    .toLowerCase()
    .replace(/^\+?0*(?=\d+$)/, "");

/** Where a file first has a scope. */
export interface Sighting {
  readonly line: number;
  readonly quoted: boolean;
}

/** Throws for a near miss, unless it is in quotes. Then it gives a note. */
export function checkNearMisses(
  inFile: ReadonlyMap<string, Sighting>,
  inLedger: ReadonlySet<string>,
): string[] {
  const absent = new Map<string, string>();
  for (const scope of inLedger) if (!inFile.has(scope)) absent.set(likenessOf(scope), scope);
  return [...inFile].flatMap(([scope, { line, quoted }]) => {
    const meant = inLedger.has(scope) ? undefined : absent.get(likenessOf(scope));
    if (meant === undefined) return [];
    const miss = `the scope ${quote(scope)} is new, and a near miss of the ledger's ${quote(meant)}`;
    if (quoted) return [`--file, line ${line}: ${miss}`];
    throw lineError(line, `${miss}. Write the one that is meant, in quotes`);
  });
}
