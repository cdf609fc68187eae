import * as fs from "node:fs";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { NodeFS } from "@electric-sql/pglite/nodefs";
import { tryLock } from "fs-native-extensions";

/** PGlite starts Postgres with -F, which turns fsync off, and its fdatasync does nothing. */
export const START_PARAMS = [
  ...PGlite.defaultStartParams.filter((param) => param !== "-F"),
  ...["-c", "wal_sync_method=fsync", "-c", "shared_buffers=4MB"],
];

interface EmscriptenNodeFs {
  realPath(node: unknown): string;
  stream_ops: { fsync?: (stream: { nfd?: number; node: unknown }) => number };
}

function syncPath(path: string): void {
  const fd = fs.openSync(path, "r");
  try {
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** PGlite's file system has no fsync operation, and reports success without one. */
class SyncingFs extends NodeFS {
  override async init(...args: Parameters<NodeFS["init"]>): ReturnType<NodeFS["init"]> {
    const { emscriptenOpts } = await super.init(...args);
    const addFsync = (module: unknown) => {
      const { NODEFS } = module as { NODEFS: EmscriptenNodeFs };
      NODEFS.stream_ops.fsync = ({ nfd, node }) => {
        if (nfd === undefined) syncPath(NODEFS.realPath(node));
        else fs.fsyncSync(nfd);
        return 0;
      };
    };
    return {
      emscriptenOpts: { ...emscriptenOpts, preRun: [...(emscriptenOpts.preRun ?? []), addFsync] },
    };
  }
}

/** A kill during initdb can leave files that never open, so they get their name only when whole. */
async function setUp(dataDir: string, path: string): Promise<void> {
  const draft = `${path}.setup`;
  fs.rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  for (const name of ["", ...fs.readdirSync(draft, { recursive: true, encoding: "utf8" })]) {
    syncPath(join(draft, name));
  }
  fs.renameSync(draft, path);
  syncPath(dataDir);
  syncPath(join(dataDir, ".."));
}

/**
 * Opens the embedded database in `dataDir`, setting it up on first use. PGlite has no lock of its
 * own. This one is the kernel's, so it outlasts any pause and ends with the process.
 */
export async function openDataDirectory(
  dataDir: string,
  onSetUp: () => void,
): Promise<{ db: PGlite; unlock: () => void }> {
  fs.mkdirSync(dataDir, { recursive: true });
  const lock = fs.openSync(join(dataDir, "ticketd.lock"), "a");
  const unlock = () => fs.closeSync(lock);
  try {
    if (!tryLock(lock)) {
      throw new Error(
        `the data directory ${dataDir} is in use by another ticketd. Stop that one, or choose ` +
          "another --data-dir",
      );
    }
    const path = join(dataDir, "ticketd-node");
    if (!fs.existsSync(path)) {
      onSetUp();
      await setUp(dataDir, path);
    }
    return {
      db: await PGlite.create({ fs: new SyncingFs(path), startParams: START_PARAMS }),
      unlock,
    };
  } catch (error) {
    unlock();
    throw error;
  }
}
