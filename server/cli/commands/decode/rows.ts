// Takes a stream apart into lines, and those into fields: CSV, what psql and mysql print, and JSON arrays.
import type { Readable } from "node:stream";
import { CsvError, parse } from "csv-parse/sync";
import { NOT_TEXT, textDecoder } from "../../../system/text-file.js";
import { isOneNumber } from "../../input/id-text.js";
import { grouped } from "../../output/output.js";

export interface Row {
  lineNumber: number;
  fields: string[];
  /** Part of a JSON array, so each field is an ID. */
  isList?: boolean;
}

/** Empty rows, comments, fences, the rules and the count of a printed table, and Excel's `sep=;`. */
const NO_DATA = /^((""|[-+=|,;\s])*|#.*|```\w*|\(\d+ rows?\)|sep=.)$/;
/** One word, perhaps with the quotes and the separator that it had where it was copied from. */
const LONE_FIELD = /^(?:=?["']\s*)?([^\s"',;|[\]]+)\s*["']?[,;]?$/;
const JSON_OBJECT = /^[[,\s]*\{\s*("|$)/;
/** Bounds the work that a quote which never closes can cause. */
const MAX_LINES_A_ROW = 1000;
/** Room for a JSON array of some 350,000 IDs on one line. */
const MAX_LINE_LENGTH = 8_000_000;

/** The lines of a stream, as they come. readline would keep a line of any length in memory. */
export async function* linesOf(input: Readable): AsyncGenerator<string> {
  const decoder = textDecoder();
  input.on("error", (error) => decoder.destroy(error)).pipe(decoder);
  let [unfinished, afterCr, count] = ["", false, 0];
  try {
    for await (const chunk of decoder as AsyncIterable<string>) {
      if (chunk.includes("\0")) throw new Error(`the input ${NOT_TEXT}`);
      const parts = (afterCr ? chunk.replace(/^\n/, "") : chunk).split(/\r\n?|\n/);
      afterCr = chunk.endsWith("\r");
      for (const [at, part] of parts.entries()) {
        unfinished += part;
        if (unfinished.length > MAX_LINE_LENGTH) {
          const limit = `the limit of ${grouped(MAX_LINE_LENGTH)} characters`;
          throw new Error(`line ${count + 1} is longer than ${limit}. Put one ID on a line`);
        }
        if (at === parts.length - 1) break;
        count++;
        yield unfinished;
        unfinished = "";
      }
    }
    if (unfinished !== "") yield unfinished;
  } finally {
    input.destroy();
  }
}

/** Takes the lines in order. A quoted field or an array may go on over several. */
export class RowReader {
  #lineNumber = 0;
  /** The lines so far of a row whose quote is open. */
  #open: string[] = [];
  #inArray = false;
  /** That of the row before. */
  #delimiter: string | undefined;

  /** Returns nothing for a line that ends no row. Throws if the rest cannot be read either. */
  read(line: string): Row | undefined {
    const lineNumber = ++this.#lineNumber - this.#open.length;
    if (this.#open.length > 0) return this.#tableRow(line, lineNumber);
    const text = line.trim();
    if (NO_DATA.test(text)) return undefined;
    if (JSON_OBJECT.test(text)) {
      throw new Error(
        `line ${lineNumber} starts a JSON object. Pick its IDs out first, as with \`jq -r .id\``,
      );
    }
    if (this.#inArray || text.startsWith("[")) return this.#arrayRow(text, lineNumber);
    const lone = isOneNumber(text) ? text : LONE_FIELD.exec(text)?.[1];
    // A tab at the start stands for an empty field.
    const inTable = this.#delimiter !== undefined && line.includes(this.#delimiter);
    if (lone !== undefined && !inTable) return { lineNumber, fields: [lone] };
    return this.#tableRow(line.replace(/^\s*\|(.*)\|\s*$/, "$1"), lineNumber);
  }

  /** Call it after the last line. */
  end(): void {
    if (this.#open.length > 0) throw this.#unclosed();
  }

  /** Not `JSON.parse`, which would round an ID that has no quotes. */
  #arrayRow(text: string, lineNumber: number): Row {
    this.#inArray = !/\][,;]?$/.test(text);
    const items = text.replace(/^\[|\][,;]?$/g, "");
    const fields = split(items.replaceAll("'", '"'), ",") ?? [items];
    return { lineNumber, fields: fields.filter(Boolean), isList: true };
  }

  #tableRow(line: string, lineNumber: number): Row | undefined {
    if (this.#open.length === 0 && !(this.#delimiter && line.includes(this.#delimiter))) {
      this.#delimiter = /[,;|\t]/.exec(line.replace(/"[^"]*("|$)/g, ""))?.[0];
    }
    const text = [...this.#open, line].join("\n");
    const fields = this.#delimiter ? split(text, this.#delimiter) : splitAtSpaces(text);
    if (fields) {
      this.#open = [];
      return { lineNumber, fields };
    }
    this.#open.push(line);
    if (this.#open.length > MAX_LINES_A_ROW || text.length > MAX_LINE_LENGTH)
      throw this.#unclosed();
    return undefined;
  }

  #unclosed(): Error {
    const first = this.#lineNumber - this.#open.length + 1;
    return new Error(`line ${first} opens a quote that does not close`);
  }
}

function splitAtSpaces(text: string): string[] | undefined {
  return split(text.trim().replace(/\s+/g, " "), " ");
}

/** Returns nothing while a quote is open. */
function split(text: string, delimiter: string): string[] | undefined {
  try {
    const [fields = []] = parse(text, { delimiter, trim: delimiter !== " ", relax_quotes: true });
    return fields.map((field) => field.trim().replace(/^(?:'|=")(.*?)['"]?$/, "$1"));
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    return error.code === "CSV_QUOTE_NOT_CLOSED" ? undefined : [text];
  }
}
