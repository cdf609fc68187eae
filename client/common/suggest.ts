import { distance } from "fastest-levenshtein";

/** Two letters swapped count as two edits. */
const MAX_EDITS = 2;

/** The word that `given` is most likely a misspelling of, if any. Letter case is no difference. */
export function nearest(given: string, words: Iterable<string>): string | undefined {
  let best: string | undefined;
  let fewest = Math.floor(Math.min(MAX_EDITS, given.length / 2)) + 1;
  for (const word of words) {
    const edits = distance(given.toLowerCase(), word.toLowerCase());
    if (edits < fewest) [best, fewest] = [word, edits];
  }
  return best;
}
