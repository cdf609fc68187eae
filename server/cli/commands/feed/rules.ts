// When a column's range is renewed, and when feeding it could repeat an ID.
import type { Sequence } from "../../../../client/index.js";
import { larger, smaller } from "../../../core/protocol/records.js";
import type { Source } from "./column.js";
import { isLow, lastOf, type Range, rangeIn } from "./range.js";

const INT32_MAX = 2n ** 31n - 1n;
/** An advance leaves this much room for the inserts that come before the next feed. */
const MARGIN = 1_000_000n;

/** An auto-increment sequence of ticketd. */
export interface Supply {
  readonly cluster: string;
  readonly name: string;
  readonly max: bigint;
  readonly floor: bigint;
  /** ticketd gives no ID up to this. */
  readonly unusedUpTo: bigint;
  readonly highestMark: bigint;
}

export interface Verdict {
  /** What this supply last fed the sequence. */
  readonly range?: Range;
  /** Set while that range is sound. */
  readonly left?: bigint;
  /** Why it needs a new range, if it does. */
  readonly why?: string;
}

export function supplyOf(sequence: Sequence, cluster: string): Supply {
  const { name, autoIncrement, retired, floor = 0n, highestMark } = sequence;
  if (!autoIncrement) {
    throw new Error(
      `sequence "${name}" is not auto-increment, and no other strategy has ranges. Create one with ` +
        "--strategy auto-increment",
    );
  }
  if (retired) {
    throw new Error(
      `sequence "${name}" is retired. To use it again, run \`ticketd sequence retire ${name} --undo\``,
    );
  }
  const { start = 1n, max = 0n } = autoIncrement;
  return { cluster, name, max, floor, unusedUpTo: larger(start - 1n, floor), highestMark };
}

/** Throws, with the cure, if the column may not be fed. `supply` must have been read after `source`. */
export function judge(source: Source, supply: Supply): Verdict {
  checkFits(source, supply);
  const range = rangeIn(source.comment);
  // Only a feed makes a rising sequence start at its end. Its values lie between other nodes'.
  const lostComment = !range && source.start === source.max && source.increment > 0n;
  const reach = larger(source.used, range ? lastOf(range) : lostComment ? source.max : 0n);
  if (range?.cluster === supply.cluster && range.sequence === supply.name) {
    if (reach <= supply.highestMark) return { range, ...renewalOf(source, range, supply) };
    throw mustAdvance(
      `its sequence reaches ${reach}, above all that ticketd has given`,
      reach,
      supply,
    );
  }
  if (!range && !lostComment && source.increment !== 1n) {
    throw new Error(
      `its sequence counts by ${source.increment}, so an ORM may be using the values in between, ` +
        "which would be another's. Once every writer asks for each ID, as Hibernate does with " +
        `allocationSize = 1, run: ALTER SEQUENCE ${source.name} INCREMENT 1`,
    );
  }
  if (reach <= supply.unusedUpTo)
    return { why: range ? "it was another sequence's" : "it had no range" };
  const whose = range
    ? `sequence "${range.sequence}" of cluster ${range.cluster} fed it up to ${reach}`
    : lostComment
      ? `its sequence was fed up to ${reach}, but has lost the comment that says so`
      : `its sequence has reached ${reach}`;
  throw mustAdvance(`${whose}, and ticketd may give those IDs too`, reach, supply);
}

function renewalOf(source: Source, range: Range, { floor }: Supply): Verdict {
  const { increment, min, max, start, cycles, next } = source;
  const { first, step } = range;
  const last = lastOf(range);
  if (source.instance !== range.instance)
    return { why: "the database was restarted, restored or copied" };
  if (increment !== step || min !== first || max !== last || start !== last || cycles) {
    return { why: "its sequence was altered" };
  }
  if (next < first || (next - first) % step !== 0n)
    return { why: "its sequence was set off its step" };
  if (floor >= next) return { why: "ticketd was advanced past it" };
  const left = (last - next) / step + 1n;
  return { left, why: isLow(range, left) ? "under a fifth was left" : undefined };
}

/** A recovery skips a share of what is left below ticketd's maximum, which may be all that a column has. */
function checkFits({ name, type, typeMax, users }: Source, supply: Supply): void {
  const narrow = users.find(({ max }) => max !== null && BigInt(max) < supply.max);
  if (!narrow && typeMax >= supply.max) return;
  const most = users.reduce((least, { max }) => smaller(least, BigInt(max ?? least)), typeMax);
  const [what, widen] = narrow
    ? [
        `${narrow.table}.${narrow.column} is ${narrow.type}`,
        `ALTER TABLE ${narrow.table} ALTER ${narrow.column} TYPE bigint`,
      ]
    : [`its sequence is ${type}`, `ALTER SEQUENCE ${name} AS bigint`];
  throw new Error(
    `${what}, and sequence "${supply.name}" goes up to ${supply.max}, so the recovery of a node could ` +
      `jump past what fits. Feed it from a sequence created with --max ${most === INT32_MAX ? "int32" : most}, ` +
      `or run: ${widen}`,
  );
}

/** `reach` is in use, in this database, without ticketd's knowledge. */
export function mustAdvance(why: string, reach: bigint, { name, max }: Supply): Error {
  if (reach >= max) {
    return new Error(
      `${why}. Sequence "${name}" ends at ${max}: raise that with \`ticketd sequence update ${name} --max\``,
    );
  }
  const past = reach + smaller(MARGIN, (max - reach) / 100n);
  return new Error(
    `${why}. Run \`ticketd sequence advance ${name} --past ${past}\`, and feed again`,
  );
}
