import { X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { messageOf } from "../../client/common/errors.js";
import type { TlsOptions } from "../options.js";

/** TLS settings that are known to work. */
export interface Tls {
  readonly cert: Buffer;
  readonly key: Buffer;
  readonly clientCa: Buffer | undefined;
  /** When the server's own certificate ends. */
  readonly expiresAt: Date;
}

export function checkTls({ cert, key, clientCa }: TlsOptions): Tls {
  try {
    // OpenSSL takes an empty key as none, and then fails every handshake.
    if (key.length === 0 || clientCa?.length === 0) throw new Error("one is empty");
    createSecureContext({ cert, key });
    if (clientCa !== undefined) createSecureContext({ cert: clientCa });
    return {
      cert: Buffer.from(cert),
      key: Buffer.from(key),
      clientCa: clientCa === undefined ? undefined : Buffer.from(clientCa),
      expiresAt: new Date(new X509Certificate(cert).validTo),
    };
  } catch (cause) {
    throw new Error(
      `the TLS files cannot be used (${messageOf(cause)}). Each must be PEM, and the key must be ` +
        "the certificate's",
      { cause },
    );
  }
}

/** What should replace `current`, or undefined if the files are the same. */
export function renewedTls(current: Tls | undefined, options: TlsOptions): Tls | undefined {
  const renewed = checkTls(options);
  if (!current || !current.clientCa !== !renewed.clientCa) {
    throw new TypeError("turning TLS or client certificates on or off takes a restart");
  }
  const same =
    current.cert.equals(renewed.cert) && String(current.clientCa) === String(renewed.clientCa);
  return same ? undefined : renewed;
}
