import type { SnowflakeBits } from "../../../../client/codec/layout.js";
import { quote, TicketdError } from "../../../../client/common/errors.js";
import type { WorkerRange } from "../../protocol/definition.js";
import type { Half } from "../../protocol/membership.js";

const MAX_RANGES = 256;

/** Reads a list such as `0-31,44-1023` into sorted ranges that do not touch. Empty means all. */
export function parseWorkers(text: string, bits: SnowflakeBits): WorkerRange[] {
  const highest = 2 ** (bits.datacenter + bits.worker) - 1;
  if (text.trim() === "") return [[0, highest]];
  const refuse = (why: string) =>
    new TicketdError("INVALID_DEFINITION", `workers ${quote(text)}: ${why}`);
  const items = text.split(",").filter((item) => item.trim() !== "");
  if (items.length === 0 || items.length > MAX_RANGES) {
    throw refuse(`list 1 to ${MAX_RANGES} numbers or ranges, such as 0-31,44-1023`);
  }
  const ranges = items.map((item): [number, number] => {
    const match = /^(\d+)(?:\s*-\s*(\d+))?$/.exec(item.trim());
    if (!match) throw refuse(`${quote(item)} is neither a number nor a range such as 0-31`);
    const [first, last] = [Number(match[1]), Number(match[2] ?? match[1])];
    if (first > last) throw refuse(`${quote(item)} runs backwards`);
    if (last > highest) throw refuse(`this layout's worker numbers are 0 to ${highest}`);
    return [first, last];
  });
  const joined: [number, number][] = [];
  for (const range of ranges.sort((a, b) => a[0] - b[0])) {
    const previous = joined.at(-1);
    if (previous && range[0] <= previous[1] + 1) previous[1] = Math.max(previous[1], range[1]);
    else joined.push(range);
  }
  return joined;
}

export function formatWorkers(ranges: readonly WorkerRange[]): string {
  return ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

function clip(ranges: readonly WorkerRange[], low: number, high: number): WorkerRange[] {
  return ranges
    .map(([first, last]): WorkerRange => [Math.max(first, low), Math.min(last, high)])
    .filter(([first, last]) => first <= last);
}

/** The part of `ranges` that a server in this datacenter may take. */
export function inDatacenter(
  ranges: readonly WorkerRange[],
  bits: SnowflakeBits,
  datacenter: number | undefined,
): readonly WorkerRange[] {
  if (datacenter === undefined || bits.datacenter === 0) return ranges;
  const size = 2 ** bits.worker;
  return clip(ranges, datacenter * size, (datacenter + 1) * size - 1);
}

/**
 * The same numbers, starting from a random one. Should marks ever be lost unseen, a server is then
 * unlikely to pick a number that another still holds.
 */
export function fromRandomStart(ranges: readonly WorkerRange[], random: number): WorkerRange[] {
  const [low, high] = [ranges[0]?.[0] ?? 0, ranges.at(-1)?.[1] ?? 0];
  const start = low + Math.floor(random * (high - low + 1));
  return [...clip(ranges, start, high), ...clip(ranges, low, start - 1)];
}

export function ownerOf(worker: number, step: number): number {
  return worker % step || step;
}

/** How many of the numbers belong to these offsets and are not `busy`. */
export function countWorkers(
  ranges: readonly WorkerRange[],
  owners: { step: number; offsets: readonly number[] },
  busy: readonly number[] = [],
): number {
  const { step, offsets } = owners;
  let count = 0;
  for (const [first, last] of ranges) {
    for (const offset of offsets) {
      count += Math.floor((last - offset) / step) - Math.floor((first - 1 - offset) / step);
    }
    count -= busy.filter(
      (n) => n >= first && n <= last && offsets.includes(ownerOf(n, step)),
    ).length;
  }
  return count;
}

export function hasWorker(ranges: readonly WorkerRange[], worker: number): boolean {
  return ranges.some(([first, last]) => worker >= first && worker <= last);
}

/** Whether a number is an even or an odd one among its owner's. */
export function halfOf(worker: number, step: number): Half {
  return Math.floor(worker / step) % 2 ? 1 : 0;
}
