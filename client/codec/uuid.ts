import { quote, TicketdError } from "../common/errors.js";

/** The 100 ns ticks from 15 October 1582, where versions 1, 2 and 6 count from, to 1970. */
const GREGORIAN_TICKS = 122_192_928_000_000_000n;
const DOMAINS = ["person", "group", "org"];
const UUID = /^(?:urn:uuid:)?\{?(\w{8})-?(\w{4})-?(\w{4})-?(\w{4})-?(\w{12})\}?$/;

export interface UuidFields {
  /** In lower case, with hyphens. */
  uuid: string;
  /** 0 for nil and 15 for max. Absent where the variant has no versions. */
  version?: number;
  variant: "nil" | "max" | "ncs" | "rfc9562" | "microsoft" | "future";
  /** Versions 1, 2, 6 and 7. Version 2 keeps it only to about seven minutes. */
  time?: Date;
  /** Versions 1, 2 and 6. */
  node?: string;
  clockSequence?: number;
  /** Version 2: "person", "group", "org", or the number of another domain. */
  domain?: string;
  localId?: number;
}

/** Reads a UUID of any version, in either letter case, bare, in braces or as a URN. */
export function inspectUuid(text: string): UuidFields {
  const groups = UUID.exec(text.trim().toLowerCase())?.slice(1) ?? [];
  const hex = groups.join("");
  if (!/^[0-9a-f]{32}$/.test(hex)) {
    throw new TicketdError(
      "INVALID_ID",
      `${quote(text)} is not a UUID, which is 32 hexadecimal digits grouped 8-4-4-4-12`,
    );
  }
  const uuid = groups.join("-");
  if (/^0+$/.test(hex)) return { uuid, version: 0, variant: "nil" };
  if (/^f+$/.test(hex)) return { uuid, version: 15, variant: "max" };
  const read = (start: number, end: number) => parseInt(hex.slice(start, end), 16);
  const variant = read(16, 17);
  if (variant < 8) return { uuid, variant: "ncs" };
  if (variant >= 12) return { uuid, variant: variant < 14 ? "microsoft" : "future" };

  const version = read(12, 13);
  const fields: UuidFields = { uuid, version, variant: "rfc9562" };
  if (version === 7) return { ...fields, time: new Date(read(0, 12)) };
  if (version !== 1 && version !== 2 && version !== 6) return fields;
  const [low, middle, high] = [hex.slice(0, 8), hex.slice(8, 12), hex.slice(13, 16)];
  const ticks =
    version === 6 ? low + middle + high : high + middle + (version === 1 ? low : "0".repeat(8));
  fields.time = new Date(Number(BigInt(`0x${ticks}`) / 10_000n - GREGORIAN_TICKS / 10_000n));
  fields.node = hex.slice(20).replace(/..(?!$)/g, "$&:");
  if (version !== 2) return { ...fields, clockSequence: read(16, 20) & 0x3fff };
  const domain = DOMAINS[read(18, 20)] ?? String(read(18, 20));
  return { ...fields, clockSequence: read(16, 18) & 0x3f, domain, localId: read(0, 8) };
}
