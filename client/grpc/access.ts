import { checkServerIdentity, createSecureContext, type SecureContext } from "node:tls";
import { type ChannelCredentials, credentials, Metadata } from "@grpc/grpc-js";
import { messageOf, TicketdError } from "../common/errors.js";
import { CLUSTER_HEADER, WORKING_HEADER } from "../common/reasons.js";
import type { Settings, TlsOptions } from "../options.js";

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

export function accessOf({ token, tls, hedgeAfterMs }: Settings): Access {
  // Often enough that one such message may be late, and the server is still not taken for silent.
  const workingMs = String(Math.ceil(hedgeAfterMs / 3));
  // A new one for each call, since OpenTelemetry's instrumentation writes the call's trace into it.
  const metadataFor = (clusterId: string | undefined) => {
    const metadata = new Metadata();
    metadata.set(WORKING_HEADER, workingMs);
    if (token !== undefined) metadata.set("authorization", `Bearer ${token}`);
    if (clusterId !== undefined) metadata.set(CLUSTER_HEADER, clusterId);
    return metadata;
  };
  if (!tls) return { tls: false, metadataFor, credentialsFor: () => credentials.createInsecure() };
  const options = tls === true ? {} : tls;
  const context = secureContextOf(options);
  return {
    tls: true,
    servername: options.servername,
    metadataFor,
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
