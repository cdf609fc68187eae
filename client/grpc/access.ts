import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext, type SecureContext } from "node:tls";
import { type ChannelCredentials, credentials, Metadata } from "@grpc/grpc-js";
import { messageOf, quote, TicketdError } from "../common/errors.js";
import { isToken } from "../common/limits.js";
import { CLUSTER_HEADER } from "../common/reasons.js";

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
  readonly tls: boolean;
  /** The name to expect of every server, in place of its host. */
  readonly servername?: string;
  /** With TLS, they accept only a certificate for this name or address. */
  credentialsFor(host: string): ChannelCredentials;
  /** The token, and the cluster if one is given. */
  metadataFor(clusterId: string | undefined): Metadata;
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
  const metadataFor = (clusterId: string | undefined) => {
    if (clusterId === undefined) return metadata;
    const copy = metadata.clone();
    copy.set(CLUSTER_HEADER, clusterId);
    return copy;
  };
  if (!tls) return { tls: false, metadataFor, credentialsFor: () => credentials.createInsecure() };
  const options = tls === true ? {} : tls;
  const context = secureContextOf(options);
  return {
    tls: true,
    servername: servernameOf(options),
    metadataFor,
    credentialsFor: (host) =>
      credentials.createFromSecureContext(context, {
        checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
      }),
  };
}

function servernameOf({ servername }: TlsOptions): string | undefined {
  const name = servername?.trim().toLowerCase();
  if (name === undefined || isIP(name) || /^[\w.-]{1,253}$/.test(name)) return name;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `tls.servername is a host name with no scheme or port, such as ids.example.com; got ${quote(name)}`,
  );
}

function secureContextOf({ ca, cert, key }: TlsOptions): SecureContext {
  // Node takes an empty `ca` for none, and would trust its own authorities in its place.
  if (ca?.toString().trim() === "") {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      "tls.ca is empty. Give the authority's certificate as PEM, or leave ca out to trust Node's own",
    );
  }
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
