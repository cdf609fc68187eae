// Prints a list of any length, a page at a time.
import { printable, printLines, toJson } from "./output.js";

const ITEMS_A_PAGE = 1000;

/** Gives the lines of a page. The first page may be empty, and no other is. */
export type Writer<Item> = (page: Item[], isFirst: boolean) => string[];

export async function printPages<Item>(
  items: AsyncIterable<Item> | Iterable<Item>,
  linesOf: Writer<Item>,
): Promise<void> {
  let [page, isFirst] = [[] as Item[], true];
  for await (const item of items) {
    if (page.length === ITEMS_A_PAGE) {
      await printLines(linesOf(page, isFirst));
      [page, isFirst] = [[], false];
    }
    page.push(item);
  }
  await printLines(linesOf(page, isFirst));
}

/** The items of a JSON array, without its brackets. */
export const jsonItems: Writer<unknown> = (page, isFirst) =>
  page.map((item, at) => (isFirst && at === 0 ? " " : ",") + toJson(item));

type Cell = string | number | bigint | undefined;

/** A column widens when a later page needs it to. */
export function tableWriter<Item>(head: string[], cellsOf: (item: Item) => Cell[]): Writer<Item> {
  let widths = head.map(() => 0);
  return (page, isFirst) => {
    const body = page.map((item) => cellsOf(item).map((cell = "") => printable(`${cell}` || "-")));
    const rows = isFirst ? [head, ...body] : body;
    widths = widths.map((width, at) => Math.max(width, ...rows.map((row) => row[at]?.length ?? 0)));
    return rows.map((row) =>
      row
        .map((cell, at) => cell.padEnd(widths[at] ?? 0))
        .join("  ")
        .trimEnd(),
    );
  };
}
