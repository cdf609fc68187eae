import { hexToBytes } from "@noble/ciphers/utils.js";
import { TicketdError } from "../common/errors.js";

/** The AES key of a template's secret, from its bytes or from hex. No message shows any of it. */
export function readSecret(secret: Uint8Array | string): Uint8Array {
  const isHex = typeof secret === "string" && /^([\da-f]{2})+$/i.test(secret.trim());
  const key = isHex ? hexToBytes(secret.trim()) : secret;
  if (key instanceof Uint8Array && [16, 24, 32].includes(key.length)) return Uint8Array.from(key);
  throw new TicketdError(
    "INVALID_ARGUMENT",
    "a secret is an AES key of 16, 24 or 32 bytes, which is 32, 48 or 64 digits of hex. " +
      "`openssl rand -hex 32` makes one",
  );
}
