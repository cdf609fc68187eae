// How the embedded directory knows that it was copied or put back. It holds an empty file, the
// anchor, and a record of that file's inode and birth time, which no copy can keep. The anchor is
// replaced as the node commits, so an old backup that is written over the directory names one that
// is gone, and brings it back as a new file.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { syncPath } from "./sync-path.js";

const RECORD = "ticketd-origin";
const ANCHOR = "ticketd-anchor-";

/** A directory of release 0.2.0 or earlier has no record, and passes. */
export function isCopy(directory: string): boolean {
  const path = join(directory, RECORD);
  if (!fs.existsSync(path)) return false;
  const record = fs.readFileSync(path, "utf8");
  return !anchorsIn(directory).some((anchor) => recordOf(directory, anchor) === record);
}

/** Makes this directory the original. Whenever it is cut short, one record and its anchor hold. */
export function anchor(directory: string): void {
  const old = anchorsIn(directory);
  // A new name each time: Windows gives a file the birth time of one that just had its name.
  const name = ANCHOR + randomUUID();
  const draft = join(directory, `${RECORD}.new`);
  fs.writeFileSync(join(directory, name), "");
  fs.writeFileSync(draft, recordOf(directory, name));
  syncPath(join(directory, name));
  syncPath(draft);
  fs.renameSync(draft, join(directory, RECORD));
  syncPath(directory);
  for (const name of old) fs.rmSync(join(directory, name));
}

function anchorsIn(directory: string): string[] {
  return fs.readdirSync(directory).filter((name) => name.startsWith(ANCHOR));
}

function recordOf(directory: string, anchor: string): string {
  const { ino, birthtimeNs } = fs.statSync(join(directory, anchor), { bigint: true });
  return `${anchor} ${ino} ${birthtimeNs}\n`;
}
