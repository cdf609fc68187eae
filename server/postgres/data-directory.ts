import * as fs from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { NodeFS } from "@electric-sql/pglite/nodefs";
import { messageOf } from "../../client/common/errors.js";
import { performance } from "../../client/common/real-time.js";
import { anchor, isCopy } from "./origin.js";
import { syncPath } from "./sync-path.js";

/** PGlite starts Postgres with -F, which turns fsync off, and its fdatasync does nothing. */
export const START_PARAMS = [
  ...PGlite.defaultStartParams.filter((param) => param !== "-F"),
  ...["-c", "wal_sync_method=fsync", "-c", "shared_buffers=4MB"],
];

/** While the node commits, its anchor is replaced this often. */
const ANCHOR_EVERY_MS = 1000;

interface EmscriptenNodeFs {
  realPath(node: unknown): string;
  /** Turns Node's error into an errno for Postgres. */
  tryFSOperation(operation: () => void): void;
  stream_ops: { fsync?: (stream: { nfd?: number; node: unknown }) => number };
}

/** PGlite's file system has no fsync operation, and reports success without one. */
class SyncingFs extends NodeFS {
  onSync: (() => void) | undefined;

  override async init(...args: Parameters<NodeFS["init"]>): ReturnType<NodeFS["init"]> {
    const { emscriptenOpts } = await super.init(...args);
    const addFsync = (module: unknown) => {
      const { NODEFS } = module as { NODEFS: EmscriptenNodeFs };
      NODEFS.stream_ops.fsync = ({ nfd, node }) => {
        NODEFS.tryFSOperation(() => {
          if (nfd === undefined) syncPath(NODEFS.realPath(node));
          else fs.fsyncSync(nfd);
        });
        this.onSync?.();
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
 * A Postgres that cannot write its log gives up. PGlite ignores that, and runs the dead program
 * again for ever without returning to the event loop. So the process has to end from inside the call.
 */
async function start(path: string, files: SyncingFs): Promise<PGlite> {
  let started = false;
  let fatal: string | undefined;
  const failure = (cause: string) =>
    `the embedded node in ${path} has failed: ${cause}. Make room on its disk, or mend the disk, ` +
    "and start again";
  const onStderr = (line: string) => {
    fatal ??= /\b(?:PANIC|FATAL): +(.*)/.exec(line)?.[1];
    if (!started || fatal === undefined) return false;
    try {
      fs.writeSync(process.stderr.fd, `error: ${failure(fatal)}\n`);
    } finally {
      process.exit(1);
    }
  };
  try {
    const db = await PGlite.create({
      fs: files,
      startParams: START_PARAMS,
      onStderr,
    });
    started = true;
    return db;
  } catch (cause) {
    throw new Error(failure(fatal ?? messageOf(cause)), { cause });
  }
}

interface LockAddon {
  /** Takes an exclusive lock that the kernel holds until the descriptor is closed. */
  tryLock(fd: number): boolean;
}

/**
 * Loaded only when a directory is opened, since it has no build for musl. package.json holds it at
 * 1.5.1: loading 1.6.0 crashes Node 20.
 */
function loadLockAddon(): LockAddon {
  try {
    return createRequire(import.meta.url)("fs-native-extensions") as LockAddon;
  } catch (cause) {
    throw new Error(
      "a data directory is locked with the optional package fs-native-extensions, which cannot be " +
        "loaded. Install it with `npm install --include=optional`. It has no build for Alpine: " +
        "there, use Postgres with `ticketd serve --db URL`",
      { cause },
    );
  }
}

export interface DataDirectory {
  readonly db: PGlite;
  /** Whether this opening has set it up. */
  readonly isNew: boolean;
  /** Makes it the original from now on. Until then a copy stays a copy. */
  adopt(): void;
  /** Call it once `db` is closed. */
  unlock(): void;
}

/**
 * Opens the embedded database in `dataDir`, setting it up on first use. PGlite has no lock of its
 * own. This one is the kernel's, so it outlasts any pause and ends with the process.
 */
export async function openDataDirectory(
  dataDir: string,
  { mayBeCopy, onSetUp }: { mayBeCopy: boolean; onSetUp: () => void },
): Promise<DataDirectory> {
  const addon = loadLockAddon();
  fs.mkdirSync(dataDir, { recursive: true });
  // Windows cannot lock a file that is open only to append.
  const lock = fs.openSync(
    join(dataDir, "ticketd.lock"),
    fs.constants.O_RDWR | fs.constants.O_CREAT,
  );
  const unlock = () => fs.closeSync(lock);
  try {
    if (!addon.tryLock(lock)) {
      throw new Error(
        `the data directory ${dataDir} is in use by another ticketd. Stop that one, or choose ` +
          "another --data-dir",
      );
    }
    const path = join(dataDir, "ticketd-node");
    const isNew = !fs.existsSync(path);
    if (isNew) {
      onSetUp();
      await setUp(dataDir, path);
    } else if (!mayBeCopy && isCopy(path)) {
      throw new Error(
        `the data directory ${dataDir} has been copied or put back, so it may give out IDs again. ` +
          "If it is the newest copy, and no other will run again, start it once with " +
          "`--copied resume`. If it may be old, start it once with `--copied recover`, which " +
          "skips ahead. startServer has the option `copied`",
      );
    }
    const files = new SyncingFs(path);
    let anchoredAtMs = -Infinity;
    const anchorAgain = () => {
      anchoredAtMs = performance.now();
      try {
        anchor(path);
      } catch {
        // The last anchor still holds. Postgres finds out for itself if the disk has failed.
      }
    };
    return {
      db: await start(path, files),
      isNew,
      adopt() {
        anchor(path);
        files.onSync = () => {
          if (performance.now() - anchoredAtMs >= ANCHOR_EVERY_MS) anchorAgain();
        };
      },
      unlock() {
        if (files.onSync) anchorAgain();
        unlock();
      },
    };
  } catch (error) {
    unlock();
    throw error;
  }
}
