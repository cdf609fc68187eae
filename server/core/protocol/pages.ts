import type { SequenceQuery } from "./node.js";
import type { SequenceRecord } from "./records.js";

/** The most sequences that one statement reads or writes. */
export const PAGE_SIZE = 500;

/** Reads several nodes side by side. Each page has the same span of names from all, a list each. */
export async function* readTogether<Source>(
  sources: readonly Source[],
  read: (source: Source, query: SequenceQuery) => Promise<SequenceRecord[]>,
): AsyncGenerator<SequenceRecord[][]> {
  for (let after: string | undefined = ""; after !== undefined;) {
    const query: SequenceQuery = { after, limit: PAGE_SIZE };
    const lists: SequenceRecord[][] = await Promise.all(
      sources.map((source) => read(source, query)),
    );
    const last = lists.flatMap((list) => list[PAGE_SIZE - 1]?.definition.name ?? []).sort()[0];
    yield lists.map((list) => list.filter(({ definition }) => !last || definition.name <= last));
    after = last;
  }
}

export function* inPages<T>(items: readonly T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += PAGE_SIZE) {
    yield items.slice(start, start + PAGE_SIZE);
  }
}
