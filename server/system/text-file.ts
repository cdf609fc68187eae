// The one place where bytes become text.
import { closeSync, openSync, readSync } from "node:fs";
import { decodeBuffer, DecodeStream } from "encoding-sniffer";
import { quote } from "../../client/common/errors.js";

export const MAX_FILE_BYTES = 4 * 2 ** 20;

/** UTF-8, unless a byte-order mark says otherwise. The longest mark has three bytes. */
const DECODING = { defaultEncoding: "utf-8", maxBytes: 3 };

/** Where a file of secrets is asked for, people also give the secret itself. */
const NAMES_SECRETS = /token|key|secret|db|into|callers/i;

export const NOT_TEXT =
  "holds NUL bytes, so it is not text, or is UTF-16 without a byte-order mark. Save it as UTF-8";

/**
 * The text of a file of at most `maxBytes`. A file with nothing in it is refused, since it is
 * most often one that is still being written. `flag` is the setting that named the file.
 */
export function readText(flag: string, path: string, maxBytes = MAX_FILE_BYTES): string {
  const bytes = readBytes(flag, path, maxBytes);
  const refuse = (why: string) => new RangeError(`${flag}: ${path} ${why}`);
  if (bytes.length > maxBytes) {
    throw refuse(`is larger than the limit of ${maxBytes / 2 ** 20} MiB`);
  }
  const text = decodeBuffer(bytes, DECODING);
  if (text.trim() === "") throw refuse("is empty");
  if (text.includes("\0")) throw refuse(NOT_TEXT);
  return text;
}

/** Turns bytes into text as they come, by the same rule as `readText`. */
export function textDecoder(): DecodeStream {
  return new DecodeStream(DECODING);
}

/** Stops one byte past the limit. A pipe or a device has no size to ask for first. */
function readBytes(flag: string, path: string, maxBytes: number): Buffer {
  const buffer = Buffer.allocUnsafe(maxBytes + 1);
  let fd: number | undefined;
  try {
    fd = openSync(path, "r");
    let [length, read] = [0, 0];
    do length += read = readSync(fd, buffer, length, buffer.length - length, null);
    while (read > 0 && length < buffer.length);
    return buffer.subarray(0, length);
  } catch (error) {
    // Node's message goes on with the path, after a comma.
    const [why] = (error as Error).message.split(",");
    // eslint-disable-next-line preserve-caught-error -- the cause may hold a secret
    throw new RangeError(
      NAMES_SECRETS.test(flag) || path.includes("-----BEGIN")
        ? `${flag}: cannot read the file (${why}). Give a file's path, not what the file holds`
        : `${flag}: cannot read the file ${quote(path)} (${why})`,
    );
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
