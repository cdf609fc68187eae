import type { Metadata, StatusObject } from "@grpc/grpc-js";
import { TicketdError } from "../common/errors.js";
import {
  CLUSTER_HEADER,
  Code,
  MAX_COUNT_TRAILER,
  type Reason,
  REASON_TRAILER,
  RETRY_AFTER_TRAILER,
} from "../common/reasons.js";

/** What grpc-js puts around the cause. Without it, servers that fail alike have one message. */
const WRAPPING =
  /^No connection established\. Last error: (Error: )?|( \([\dT:.-]+Z\))?\.? Resolution note:.*$/gs;
/** grpc-js passes the cause of a failed connection on only as text. These are OpenSSL's and its own. */
const NOT_TLS = /wrong version number|packet length too long/;
const HUNG_UP = /^(Failed to connect|Protocol error|read ECONNRESET|write EPIPE|Connection closed)/;

/** It is in the headers of an answer, and in the trailers of an error. */
export function clusterIdIn(metadata: Metadata | undefined): string | undefined {
  return metadata?.get(CLUSTER_HEADER)[0]?.toString() || undefined;
}

/** A status without a reason did not come from ticketd, but from the transport or a proxy. */
export function errorOf(status: StatusObject, tls: boolean): TicketdError {
  const [reason] = status.metadata.get(REASON_TRAILER);
  const [maxCount] = status.metadata.get(MAX_COUNT_TRAILER);
  const [retryAfterMs] = status.metadata.get(RETRY_AFTER_TRAILER);
  return new TicketdError(
    reason ? (String(reason) as Reason) : "NO_SERVER",
    reason ? status.details : explain(status.code, status.details, tls),
    {
      code: status.code,
      cause: status,
      maxCount: Number(maxCount) || undefined,
      retryAfterMs: Number(retryAfterMs) || undefined,
    },
  );
}

function explain(code: number, details: string, tls: boolean): string {
  const cause = details.replace(WRAPPING, "").trim();
  if (code === Code.UNIMPLEMENTED) {
    return `${cause}. Upgrade the server, or ask a ticketd server and not a proxy`;
  }
  if (!details.startsWith("No connection established")) return cause;
  if (tls && NOT_TLS.test(cause)) {
    return "it does not speak TLS. Connect without tls (--tls, --tls-ca), or give it a certificate";
  }
  if (!tls && HUNG_UP.test(cause)) {
    return "it hung up before speaking gRPC. If it serves TLS, set tls (--tls or --tls-ca FILE)";
  }
  return cause;
}
