import type { Log } from "../core/runtime.js";

/** A host program's log may throw, and is called from timers, where that would end the process. */
export function safeLog(log: Log | undefined): Log {
  const at = (level: keyof Log) => (fields: object, message: string) => {
    try {
      log?.[level](fields, message);
    } catch {
      // There is nowhere left to report it.
    }
  };
  return { info: at("info"), warn: at("warn"), error: at("error") };
}
