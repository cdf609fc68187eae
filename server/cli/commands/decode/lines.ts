import type { Readable } from "node:stream";
import { NOT_TEXT, textDecoder } from "../../../system/text-file.js";

/** Room for a JSON array of some 350,000 IDs on one line. */
export const MAX_LINE_LENGTH = 8_000_000;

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
        if (unfinished.length > MAX_LINE_LENGTH) throw tooLong(count + 1);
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

function tooLong(lineNumber: number): Error {
  const limit = MAX_LINE_LENGTH.toLocaleString("en-US");
  return new Error(
    `line ${lineNumber} is longer than the limit of ${limit} characters. Put one ID on a line`,
  );
}
