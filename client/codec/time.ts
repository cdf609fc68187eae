import { quote, TicketdError } from "../common/errors.js";

/** A Date, Unix milliseconds, or text: RFC 3339 with a zone, or a date, which is read as UTC. */
export type Time = Date | number | string;

const RFC_3339 = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d))?$/;

/** A time without a zone is refused, since two machines would read it differently. */
export function toUnixMs(time: Time, field: string): number {
  const ms = typeof time === "string" ? parse(time.trim().toUpperCase()) : Number(time);
  if (Number.isInteger(ms) && !Number.isNaN(new Date(ms).getTime())) return ms;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `${field} must be a date (2026-01-01), a time with a zone (2026-01-01T00:00:00Z) or Unix ` +
      `milliseconds; got ${quote(String(time))}`,
  );
}

/** As `toUnixMs`, for the end of a span. There a bare day has two readings, so it is refused. */
export function endToUnixMs(time: Time, field: string): number {
  const ms = toUnixMs(time, field);
  const day = typeof time === "string" && /^\d{4}-\d\d-\d\d$/.exec(time.trim())?.[0];
  if (!day) return ms;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `${field} is the bare day ${day}, which has two readings. Give ${day}T23:59:59.999Z to include ` +
      `that day in UTC, or ${day}T00:00:00Z to end as it starts`,
  );
}

function parse(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  const [, date = "", clock = "00:00", zone = "Z"] = RFC_3339.exec(text) ?? [];
  // Date.parse would roll 30 February over into March.
  const exists = new Date(Date.parse(date) || 0).toISOString().startsWith(`${date}T`);
  return exists ? Date.parse(`${date}T${clock}${zone}`) : NaN;
}
