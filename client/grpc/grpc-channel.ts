import { isIP } from "node:net";
import { Client, connectivityState, type Metadata, status as Status } from "@grpc/grpc-js";
import { TicketdError } from "../common/errors.js";
import { Code } from "../common/reasons.js";
import { type Address, formatAddress } from "../failover/address.js";
import type {
  BlockStream,
  Cancel,
  Channel,
  ProbeOutcome,
  Reply,
  StreamSubject,
  UnaryRequest,
} from "../failover/channel.js";
import type { Access } from "./access.js";
import { GrpcBlockStream } from "./block-stream.js";
import { clusterIdIn, errorOf } from "./status.js";

const HEALTH_CHECK = "/grpc.health.v1.Health/Check";
/** A HealthCheckResponse whose status is SERVING. */
const SERVING = Buffer.from([0x08, 0x01]);

const asIs = (bytes: Buffer) => bytes;

const tooOld = () =>
  new TicketdError(
    "NO_SERVER",
    "it is of a release that does not know all of this request, and did nothing. Upgrade the server",
    { code: Code.UNIMPLEMENTED },
  );

/**
 * A grpc-js channel to one address. Its retries stay on. With no policy they only resend a call that
 * the server never took in, such as one that crossed its notice that the connection is too old.
 */
export class GrpcChannel implements Channel {
  readonly client: Client;
  readonly access: Access;
  openStreams = 0;

  constructor(name: Address, ip: string, access: Access) {
    const { port } = name;
    const host = access.servername ?? name.host;
    const target = `ipv${isIP(ip)}:${formatAddress({ host: ip, port })}`;
    this.access = access;
    this.client = new Client(target, access.credentialsFor(host), {
      "grpc.default_authority": formatAddress(name),
      // grpc-js always sends a TLS server name, and Node objects to one that is an address.
      "grpc.ssl_target_name_override": isIP(host) ? "ticketd.invalid" : host,
      // Otherwise a new channel would get the old one's connection, dead or not.
      "grpc.use_local_subchannel_pool": 1,
      "grpc.enable_channelz": 0,
      "grpc.enable_http_proxy": 0,
      // A second's worth of a layout with one ID a millisecond, or a page of sequences, fits.
      "grpc.max_receive_message_length": 8 * 2 ** 20,
    });
  }

  get broken(): boolean {
    const state = this.client.getChannel().getConnectivityState(false);
    return state === connectivityState.TRANSIENT_FAILURE;
  }

  connect(): boolean {
    return this.client.getChannel().getConnectivityState(true) === connectivityState.READY;
  }

  probe(report: (outcome: ProbeOutcome) => void): Cancel {
    let over = false;
    let headers: Metadata | undefined;
    const empty = Buffer.alloc(0);
    const call = this.client.makeUnaryRequest(HEALTH_CHECK, asIs, asIs, empty, (error, answer) => {
      if (over) return;
      over = true;
      if (!error || error.code === Status.UNIMPLEMENTED) {
        // A proxy may not route health checks, and then its answer is all there is to go by.
        report({ serving: answer?.equals(SERVING) ?? true, clusterId: clusterIdIn(headers) });
      } else {
        report({ serving: false, unreachable: errorOf(error, this.access.tls).message });
      }
    });
    call.on("metadata", (metadata: Metadata) => (headers = metadata));
    return () => {
      if (!over) call.cancel();
      over = true;
    };
  }

  call<Response>(
    { path, bytes, decode, since }: UnaryRequest<Response>,
    clusterId: string | undefined,
    reply: Reply<Response>,
  ): Cancel {
    let headers: Metadata | undefined;
    const sent = this.access.metadataFor(since ? `${clusterId ?? ""};since=${since}` : clusterId);
    const call = this.client.makeUnaryRequest(path, asIs, decode, bytes, sent, (status, answer) => {
      if (!status) {
        reply.succeed(answer as Response, clusterIdIn(headers));
        return;
      }
      const error = errorOf(status, this.access.tls);
      const named = clusterIdIn(headers) ?? clusterIdIn(status.metadata);
      const mindsMark = error.reason === "WRONG_CLUSTER" && named === (clusterId ?? named);
      reply.fail(since && mindsMark ? tooOld() : error, named);
    });
    // Headers come with the answer, or before it from a server that waits for its nodes.
    call.on("metadata", (metadata: Metadata) => {
      headers = metadata;
      if (clusterIdIn(headers)) reply.working();
    });
    return () => call.cancel();
  }

  openStream(subject: StreamSubject, clusterId: string | undefined): BlockStream {
    return new GrpcBlockStream(this, subject, clusterId);
  }

  close(): void {
    this.client.close();
  }
}
