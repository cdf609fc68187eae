// The log of a command that runs until it is stopped. Nothing that befalls the log ends the process.
import type { Logger } from "pino";

/** What a reader that is stuck may leave unread. Further lines are dropped. */
const MAX_UNREAD_BYTES = 2 ** 20;
/** How long such a reader may hold up the exit. */
const LAST_LINES_MS = 1000;

let retryUntilMs = Infinity;

/** Lines on stderr: JSON, or with `forPeople` a time and a sentence. */
export async function openLog(level: string, { forPeople = false } = {}): Promise<Logger> {
  const { default: pino } = await import("pino");
  // It writes off the event loop, so Ctrl-S or a stalled SSH link does not stop the server.
  const stderr = pino.destination({
    dest: process.stderr.fd,
    sync: false,
    maxLength: MAX_UNREAD_BYTES,
    retryEAGAIN: () => performance.now() < retryUntilMs,
  });
  const log = pino(
    {
      level,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      ...(forPeople && { base: null, hooks: { streamWrite: sentenceOf } }),
    },
    stderr,
  );
  let dropped = 0;
  // After a failure, only a write that fits tries again. An empty one always fits.
  stderr.on("error", () => undefined);
  stderr.on("drop", () => {
    dropped++;
    stderr.write("");
  });
  stderr.on("drain", () => {
    const lines = dropped;
    dropped = 0;
    if (lines > 0) log.warn({ lines }, "log lines were dropped, as they could not be written");
  });
  // pino's own flush at the exit would try a full disk for ever.
  process.prependOnceListener("exit", () => stderr.destroy());
  // Node's listener prints them as plain text.
  process.removeAllListeners("warning").on("warning", ({ message }) => log.warn(message));
  return log;
}

/** Lets the process end although lines are still unread, which would keep it alive. */
export function closeLog(): void {
  retryUntilMs = performance.now() + LAST_LINES_MS;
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
