// The flags and the life of a command that runs until it is stopped.
import { closeSync } from "node:fs";
import { isatty } from "node:tty";
import { messageOf } from "../../../client/common/errors.js";
import type { Log } from "../../core/runtime.js";
import { LIMITS } from "../../options.js";
import { closeLog } from "../../system/log.js";
import { redact } from "../../system/redact.js";
import { setting } from "../input/usage.js";
import { duration, formatDuration, oneOf, wholeNumber } from "../input/values.js";

const TERMINAL_CHECK_MS = 500;

export const LOG_FLAG = {
  logLevel: setting(
    "<level>",
    "debug, info, warn, error or silent",
    oneOf("debug", "info", "warn", "error", "silent"),
  ).default("info"),
};

/** The flag of a server's number option. */
export function numberSetting(name: keyof typeof LIMITS) {
  const limit = LIMITS[name];
  const { help, initial } = limit;
  return name.endsWith("Ms")
    ? setting("<duration>", help, duration(limit)).default(initial, formatDuration(initial ?? 0))
    : setting("<number>", help, wholeNumber(limit)).default(initial);
}

interface Service<Running> {
  start(): Promise<Running>;
  announce(running: Running): void;
  reload(running: Running): Promise<void> | void;
  /** Stop once the terminal that it prints to has been closed. */
  readonly endsWithTerminal?: boolean;
}

/** Runs until SIGTERM or SIGINT, and reloads on SIGHUP. */
export async function runUntilStopped<Running extends { close(): Promise<void> }>(
  log: Log,
  service: Service<Running>,
): Promise<void> {
  const terminals = [0, 1, 2].filter((fd) => isatty(fd));
  // A terminal that has been closed no longer counts as one.
  const closed = () => terminals.filter((fd) => !isatty(fd));
  // At its exit Node restores each terminal's settings, and aborts if it finds one closed.
  process.once("exit", () => closed().forEach((fd) => closeSync(fd)));

  const starting = service.start();
  // One at a time, so that the newest files win.
  let reloading = Promise.resolve();
  process.on("SIGHUP", () => {
    reloading = reloading
      .then(async () => service.reload(await starting))
      .then(
        () => log.info({}, "reloaded"),
        (error: unknown) => log.error({}, `not reloaded: ${redact(messageOf(error))}`),
      );
  });
  try {
    const running = await starting;
    let timer;
    await new Promise<void>((stop) => {
      // Listeners stay, since npm passes on a Ctrl-C that the terminal has sent already.
      process.on("SIGTERM", () => stop()).on("SIGINT", () => stop());
      // Not by SIGHUP, which means "reload" here, and which npm does not pass on.
      if (service.endsWithTerminal) {
        timer = setInterval(() => closed().some((fd) => fd > 0) && stop(), TERMINAL_CHECK_MS);
      }
      service.announce(running);
    });
    clearInterval(timer);
    log.info({}, "draining");
    await running.close();
    log.info({}, "stopped");
  } finally {
    closeLog();
  }
}
