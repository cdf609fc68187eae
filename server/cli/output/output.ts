// Results go to stdout, and messages to stderr.
import { once } from "node:events";

/** Keeps a large output to a bounded amount of memory. */
export const LINES_A_WRITE = 50_000;

/** Messages quote what was typed or received, which must not steer the terminal. */
export function printable(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Control}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

const PROGRESS_EVERY_MS = 200;
let progressAtMs: number | undefined;

/** Shows, on a terminal, how far long work has got. The next output takes its place. */
export function showProgress(what: string, done: number, total?: number): void {
  const nowMs = performance.now();
  if (!process.stderr.isTTY || nowMs < (progressAtMs ?? 0) + PROGRESS_EVERY_MS) return;
  progressAtMs = nowMs;
  process.stderr.write(`\r${what}: ${grouped(done)}${total ? ` of ${grouped(total)}` : ""}\x1b[K`);
}

export function clearProgress(): void {
  if (progressAtMs !== undefined) process.stderr.write("\r\x1b[K");
  progressAtMs = undefined;
}

export function say(line: string): void {
  clearProgress();
  process.stderr.write(`${printable(line)}\n`);
}

export function warn(message: string): void {
  say(`warning: ${message}`);
}

/** A count, for people. An ID is never grouped, so that it can be copied. */
export function grouped(count: bigint | number): string {
  return count.toLocaleString("en-US");
}

export function counted(count: bigint | number, noun: string, plural = `${noun}s`): string {
  return `${grouped(count)} ${Number(count) === 1 ? noun : plural}`;
}

export async function printLines(lines: readonly string[]): Promise<void> {
  if (lines.length === 0) return;
  if (process.stdout.isTTY) clearProgress();
  if (!process.stdout.write(`${lines.join("\n")}\n`)) await once(process.stdout, "drain");
}

/** IDs are strings, since a JSON number loses digits above 2^53 in most readers. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, (_, v: unknown) => (typeof v === "bigint" ? String(v) : v), indent);
}

export function printJson(value: unknown): Promise<void> {
  return printLines([toJson(value, 2)]);
}

const ITEMS_A_PAGE = 1000;

type Items<Item> = AsyncIterable<Item> | Iterable<Item>;

/** Prints a list of any length, a page at a time. The first page may be empty, and no other is. */
export async function printPages<Item>(
  items: Items<Item>,
  linesOf: (page: Item[], isFirst: boolean) => string[],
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

/** Prints `opening`, and then the items of a JSON array, a line each. The caller closes it. */
export function printJsonItems<Item>(
  opening: string,
  items: Items<Item>,
  fieldsOf: (item: Item) => unknown = (item) => item,
): Promise<void> {
  return printPages(items, (page, isFirst) => [
    ...(isFirst ? [opening] : []),
    ...page.map((item, at) => (isFirst && at === 0 ? " " : ",") + toJson(fieldsOf(item))),
  ]);
}

/** An empty cell is shown as "-". A column widens when a later page needs it to. */
export function printTable<Item>(
  head: string[],
  items: Items<Item>,
  cellsOf: (item: Item) => (string | number | bigint | undefined)[],
): Promise<void> {
  const widths: number[] = [];
  return printPages(items, (page, isFirst) => {
    const body = page.map((item) => cellsOf(item).map((cell = "") => printable(`${cell}` || "-")));
    const rows = isFirst && head.length > 0 ? [head, ...body] : body;
    for (const row of rows) {
      for (const [at, { length }] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, length);
    }
    const padded = (cell: string, at: number) => cell.padEnd(widths[at] ?? 0);
    return rows.map((row) => row.map(padded).join("  ").trimEnd());
  });
}
