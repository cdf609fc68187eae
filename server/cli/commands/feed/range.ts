// A range that was fed, and the line of the Postgres sequence's comment that records it.
import * as v from "valibot";
import { toJson } from "../../output/output.js";

const PREFIX = "ticketd feed: ";

const positive = v.pipe(
  v.string(),
  v.regex(/^[1-9]\d*$/),
  v.transform((digits) => BigInt(digits)),
);
const RANGE = v.object({
  cluster: v.string(),
  sequence: v.string(),
  first: positive,
  step: positive,
  count: positive,
  /** The run of the database, and the Postgres sequence in it, that was fed. */
  instance: v.string(),
});
const LINE = v.pipe(v.string(), v.parseJson(), RANGE);

/** The IDs `first, first + step, ...`, `count` of them. */
export type Range = v.InferOutput<typeof RANGE>;

export function lastOf({ first, step, count }: Range): bigint {
  return first + step * (count - 1n);
}

export function isLow({ count }: Range, left: bigint): boolean {
  return 5n * left < count;
}

export function rangeIn(comment: string): Range | undefined {
  const line = comment.split("\n").findLast((one) => one.startsWith(PREFIX));
  const { success, output } = v.safeParse(LINE, line?.slice(PREFIX.length));
  return success ? output : undefined;
}

/** Keeps every line but that of an earlier range. */
export function commentWith(comment: string, range: Range): string {
  const others = comment ? comment.split("\n").filter((line) => !line.startsWith(PREFIX)) : [];
  return [...others, PREFIX + toJson(range)].join("\n");
}
