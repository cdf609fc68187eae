import { checkServerIdentity, createSecureContext, type SecureContext } from "node:tls";
import { type ChannelCredentials, credentials, Metadata } from "@grpc/grpc-js";
import { messageOf, TicketdError } from "../common/errors.js";
import { isToken } from "../common/limits.js";

/** PEM text, not file names. */
export interface TlsOptions {
  /** Who signed the servers' certificates. Default: Node's own authorities. */
  ca?: string | Buffer;
  /** With `key`, for servers that ask for a client certificate. */
  cert?: string | Buffer;
  key?: string | Buffer;
  /** The name that the servers' certificates must have. Default: each server's host. */
  servername?: string;
}

/** What every channel and call of one client carries. */
export interface Access {
  /** With TLS, they accept only a certificate for this name or address. */
  credentialsFor(host: string): ChannelCredentials;
  readonly metadata: Metadata;
}

export function accessOf({ token, tls }: { token?: string; tls?: boolean | TlsOptions }): Access {
  const metadata = new Metadata();
  if (token !== undefined) {
    // Checked here, because grpc-js would quote a bad value in its error.
    if (!isToken(token.trim())) {
      throw new TicketdError(
        "INVALID_ARGUMENT",
        "token must be 1 to 1024 printable ASCII characters, without spaces",
      );
    }
    metadata.set("authorization", `Bearer ${token.trim()}`);
  }
  if (!tls) return { metadata, credentialsFor: () => credentials.createInsecure() };
  const context = secureContextOf(tls === true ? {} : tls);
  return {
    metadata,
    credentialsFor: (host) =>
      credentials.createFromSecureContext(context, {
        checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
      }),
  };
}

function secureContextOf({ ca, cert, key }: TlsOptions): SecureContext {
  try {
    if (!cert !== !key) throw new Error("cert and key go together");
    // As `ca`, text that is not a certificate would be ignored without a word.
    if (ca !== undefined) createSecureContext({ cert: ca });
    return createSecureContext({ ca, cert, key });
  } catch (cause) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `the TLS settings cannot be used (${messageOf(cause)}). Each must be PEM, and the key must ` +
        "be the certificate's",
      { cause },
    );
  }
}
