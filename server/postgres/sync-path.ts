import * as fs from "node:fs";

/** Windows syncs only a handle that may write. It gives none for a directory. */
export function syncPath(path: string): void {
  const isDirectory = fs.statSync(path).isDirectory();
  if (isDirectory && process.platform === "win32") return;
  const fd = fs.openSync(path, isDirectory ? "r" : "r+");
  try {
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}
