// Files that hold a list.
import { readText } from "../../system/text-file.js";

export { readText };

export interface Line {
  text: string;
  /** Such as `--db-file, line 3`. Messages say this, and never the text, which may be a secret. */
  where: string;
}

/** A "#" starts a comment at the start of a line, or after white space. */
const COMMENT = /(^|\s)#.*/;

/** The lines of a file that hold more than a comment. */
export function readLines(flag: string, path: string): Line[] {
  const lines = readText(flag, path)
    .split(/\r\n?|\n/)
    .map((text, at) => ({
      text: text.replace(COMMENT, "").trim(),
      where: `${flag}, line ${at + 1}`,
    }))
    .filter(({ text }) => text !== "");
  if (lines.length === 0) throw new RangeError(`${flag}: ${path} is empty, but for comments`);
  return lines;
}
