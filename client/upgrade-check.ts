import { AdminServiceService } from "../proto/index.js";
import { TicketdError } from "./common/errors.js";
import { Code } from "./common/reasons.js";
import type { Request } from "./failover/hedged-request.js";

export type Send<Response> = Request<Response>["send"];

const { path, requestSerialize, responseDeserialize } = AdminServiceService.getStatus;
const GET_STATUS = { path, bytes: requestSerialize({}), decode: responseDeserialize };

/**
 * Sends a request only to a server that names its cluster in its metadata, which release 0.1.0 does
 * not. That release drops the fields that it does not know, and would create a wrong sequence for
 * good. The server is asked afresh each time, as it may have been rolled back.
 */
export function onlyToCurrentServer<Response>(
  feature: string,
  send: Send<Response>,
): Send<Response> {
  return (connection, channel, reply) => {
    let cancelled = false;
    let cancel = channel.call(GET_STATUS, undefined, {
      fail: (error, clusterId) => reply.fail(error, clusterId),
      succeed(status, clusterId) {
        if (cancelled) return;
        if (!connection.isOn(channel)) reply.fail(channelReplaced());
        else if (clusterId) cancel = send(connection, channel, reply);
        else reply.fail(status.clusterId ? tooOld(feature) : noNodeYet());
      },
    });
    return () => {
      cancelled = true;
      cancel();
    };
  };
}

const channelReplaced = () => new TicketdError("NO_SERVER", "the connection was replaced");

const noNodeYet = () => new TicketdError("NO_NODE", "it has reached no node yet");

const tooOld = (feature: string) =>
  new TicketdError(
    "NO_SERVER",
    `it is of a release that does not know ${feature}, so nothing was sent. Upgrade the server`,
    { code: Code.UNIMPLEMENTED },
  );
