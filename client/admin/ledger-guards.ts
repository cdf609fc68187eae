// Which advances and imports need `confirmJump`. A server judges one request by these rules, and the
// client a list that takes several.
import type { ScopeChange, ScopeHighest, Sequence } from "../../proto/index.js";
import { tokensOf } from "../codec/template/tokens.js";
import { quote, TicketdError } from "../common/errors.js";
import { MAX_ID } from "../common/limits.js";

/** A status has little room. The command line prints them all. */
const MAX_NAMED = 3;

interface ScopePeriod {
  readonly scope: string;
  readonly period?: string | undefined;
}

/** These sort as a ledger does, since no scope has a character below the space. */
export const idOf = ({ scope, period = "" }: ScopePeriod) => `${scope}\n${period}`;

export const nameOf = ({ scope, period }: ScopePeriod) =>
  `scope ${quote(scope)}${period ? ` in the period from ${period}` : ""}`;

/** One change for each scope and period. */
export function merged(changes: readonly ScopeChange[]): ScopeChange[] {
  const byId = new Map<string, ScopeChange>();
  for (const change of changes) {
    const other = byId.get(idOf(change)) ?? { ...change, keys: 0 };
    byId.set(idOf(change), {
      ...(change.listed > other.listed ? change : other),
      before: change.before < other.before ? change.before : other.before,
      keys: change.keys + other.keys,
      live: change.live || other.live,
    });
  }
  return [...byId.values()];
}

/** A sentence for each change that looks like a slip. `known` is read only to reopen a closed sequence. */
export async function objectionsTo(
  sequence: Sequence,
  changes: readonly ScopeChange[],
  { reopen, known }: { reopen: boolean | undefined; known: () => AsyncIterable<ScopeHighest> },
): Promise<string[]> {
  const objections = changes.flatMap(jumpJudge(sequence));
  if (!reopen || !sequence.closed) return objections;
  const listedById = new Map(changes.map((change) => [idOf(change), change.listed]));
  for await (const scope of known()) {
    const listed = listedById.get(idOf(scope));
    if (listed !== undefined && listed >= scope.highest) continue;
    const list = listed === undefined ? "the list lacks it" : `the list ends at ${listed}`;
    objections.push(`${nameOf(scope)} has reached ${scope.highest}, and ${list}`);
  }
  return objections;
}

function jumpJudge({ gapless, template = "", closed }: Sequence) {
  const { start = 1n, max = MAX_ID } = gapless ?? {};
  const padded = tokensOf(template).find((token) => token.kind === "number");
  const digitsOf = (number: bigint) => {
    const radix = BigInt(padded?.alphabet.digits.length ?? 10);
    let digits = 1;
    while (number >= radix ** BigInt(digits)) digits++;
    return digits;
  };
  return (change: ScopeChange): string[] => {
    const { before, highest, keys, live, nextText } = change;
    if (highest === before) return [];
    const skipped = highest - before - BigInt(keys);
    const reasons = [
      // After a closing, the numbers that were given and forgotten have to be skipped.
      live && !closed && skipped > 0n && `leaves a gap of ${skipped.toLocaleString("en-US")}`,
      padded &&
        padded.width > 1 &&
        digitsOf(highest) > Math.max(padded.width, digitsOf(before)) &&
        `is wider than the template's ${padded.width} digits`,
      (max - highest) * 10n < max - start + 1n && "leaves under a tenth of its range",
    ].filter(Boolean);
    if (reasons.length === 0) return [];
    return [
      `${nameOf(change)} would go from ${before} to ${highest}, which ${reasons.join(" and ")}` +
        (nextText === undefined ? "" : `; its next document would be ${nextText}`),
    ];
  };
}

export function refuseIfAny(objections: readonly string[]): void {
  if (objections.length === 0) return;
  const more = objections.length - MAX_NAMED;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `${objections.slice(0, MAX_NAMED).join(". Also, ")}${more > 0 ? ` (and ${more} more)` : ""}. ` +
      "This cannot be undone. If it is meant, add --yes, or set confirm_jump in the request",
  );
}
