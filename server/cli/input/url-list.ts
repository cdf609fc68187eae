// Lists of database URLs as people write them: with commas, in quotes, or as JSON or YAML.
import { messageOf } from "../../../client/common/errors.js";
import { parseUrl } from "../../postgres/url-syntax.js";
import type { Line } from "./text-file.js";
import { UsageError } from "./usage.js";

/** A password or a parameter may hold a comma, so one separates only before another URL. */
const SEPARATOR = /\s+|[,;|]+(?=["']?postgres(?:ql)?:\/\/)/i;
/** A variable's name, as in a file of variables. */
const LABEL = /^(export\s+)?[A-Z_\d]+=/;
const QUOTED = /^\[?(["'])(.*)\1\]?[,;]*$/;
const PUNCTUATION = /^[-,;[\]]*$/;

/** The URLs of one line, each checked. */
export function urlsIn({ text, where }: Line): string[] {
  const bare = text.replace(LABEL, "").replace(/^(["'])([^"']*)\1$/, "$2");
  const urls = bare
    .split(SEPARATOR)
    .map((word) => QUOTED.exec(word)?.[2] ?? word.replace(/[,;]+$/, ""))
    .filter((word) => !PUNCTUATION.test(word));
  try {
    urls.forEach(parseUrl);
  } catch (cause) {
    throw new UsageError(`${where}: ${messageOf(cause)}`, { cause });
  }
  return urls;
}
