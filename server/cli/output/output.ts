// Results go to stdout, and messages to stderr.
import { once } from "node:events";
import Table from "cli-table3";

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

const EDGES = "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left";
const NO_BORDERS = Object.fromEntries(
  `${EDGES} left-mid mid mid-mid right right-mid middle`.split(" ").map((part) => [part, ""]),
);
/** The table library takes time in the square of the rows. */
const ROWS_A_TABLE = 200;

export async function printTable(head: string[], rows: (string | number)[][]): Promise<void> {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell))));
  const all = head.length > 0 ? [head, ...cells] : cells;
  const colWidths = all[0]?.map(
    (_, at) => 2 + all.reduce((width, row) => Math.max(width, row[at]?.length ?? 0), 0),
  );
  const style = { "padding-left": 0, "padding-right": 2, head: [], border: [] };
  for (let start = 0; start < all.length; start += ROWS_A_TABLE) {
    const table = new Table({ chars: NO_BORDERS, style, colWidths });
    table.push(...all.slice(start, start + ROWS_A_TABLE));
    await printLines([table.toString().replace(/ +$/gm, "")]);
  }
}
