// The log of a command that runs until it is stopped. Nothing that befalls the log ends the process.
import type { Option } from "commander";
import type { Logger } from "pino";
import { setting } from "../input/usage.js";
import { oneOf } from "../input/values.js";

/** What a reader that is stuck may leave unread. Further lines are dropped. */
const MAX_UNREAD_BYTES = 2 ** 20;
/** How long such a reader may hold up the exit. */
const LAST_LINES_MS = 1000;

export function logLevelSetting(): Option {
  return setting("--log-level <level>", "debug, info, warn, error or silent")
    .argParser(oneOf("debug", "info", "warn", "error", "silent"))
    .default("info");
}

/** Lines on stderr: JSON, or with `forPeople` a time and a sentence. */
export async function openLog(level: string, { forPeople = false } = {}): Promise<Logger> {
  const { pino } = await import("pino");
  const { stderr } = process;
  let dropped = 0;
  // Node keeps stderr open after a failed write, so lines flow again once a full disk has room.
  stderr.on("error", () => dropped++);
  // Node blocks on a terminal, where Ctrl-S or a stalled SSH link would stop the whole process. It
  // has no public switch for that.
  if (stderr.isTTY && process.platform !== "win32") {
    (stderr as { _handle?: { setBlocking(on: boolean): void } })._handle?.setBlocking(false);
  }
  const reportDropped = (error?: Error | null) => {
    if (error || dropped === 0 || stderr.writableLength > MAX_UNREAD_BYTES / 2) return;
    const lines = dropped;
    dropped = 0;
    log.warn({ lines }, "log lines were dropped, as they could not be written");
  };
  const write = (line: string) => {
    if (stderr.writableLength > MAX_UNREAD_BYTES) dropped++;
    else stderr.write(forPeople ? sentenceOf(line) : line, reportDropped);
  };
  const log = pino(
    {
      level,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      ...(forPeople && { base: null }),
    },
    { write },
  );
  return log;
}

/** Lets the process end although lines are still unread, which would keep it alive. */
export function closeLog(): void {
  setTimeout(() => process.stderr.writableLength > 0 && process.exit(), LAST_LINES_MS).unref();
}

interface Entry {
  time: string;
  level: string;
  msg: string;
}

function sentenceOf(line: string): string {
  const { time, level, msg, ...fields } = JSON.parse(line) as Entry;
  const details = Object.entries(fields).map(
    ([name, value]) => `${name} ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  const text = [
    new Date(time).toTimeString().slice(0, 8),
    ...(level === "info" ? [] : [`${level === "warn" ? "warning" : level}:`]),
    msg,
    ...(details.length > 0 ? [`(${details.join(", ")})`] : []),
  ].join(" ");
  // Someone's text must not steer the terminal, or pass for a line of its own.
  return `${text.replace(/\p{Cc}/gu, " ")}\n`;
}
