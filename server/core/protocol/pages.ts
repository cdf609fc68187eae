import type { SequenceQuery } from "./node.js";
import type { SequenceRecord } from "./records.js";

/** The most sequences that one statement reads or writes. */
export const PAGE_SIZE = 500;

export async function readPages(
  read: (query: SequenceQuery) => Promise<SequenceRecord[]>,
  advancedOnly = false,
): Promise<SequenceRecord[]> {
  const records: SequenceRecord[] = [];
  for (;;) {
    const after = records.at(-1)?.definition.name ?? "";
    const page = await read({ after, limit: PAGE_SIZE, advancedOnly });
    records.push(...page);
    if (page.length < PAGE_SIZE) return records;
  }
}

export function* inPages<T>(items: readonly T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += PAGE_SIZE) {
    yield items.slice(start, start + PAGE_SIZE);
  }
}
