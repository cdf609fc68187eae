import { isIP } from "node:net";
import { Client, connectivityState, status as Status } from "@grpc/grpc-js";
import { type Address, formatAddress } from "../failover/address.js";
import type {
  BlockStream,
  Cancel,
  Channel,
  ProbeOutcome,
  Reply,
  UnaryRequest,
} from "../failover/channel.js";
import type { Access } from "./access.js";
import { GrpcBlockStream } from "./block-stream.js";
import { errorOf } from "./status.js";

const HEALTH_CHECK = "/grpc.health.v1.Health/Check";
/** A HealthCheckResponse whose status is SERVING. */
const SERVING = Buffer.from([0x08, 0x01]);

const asIs = (bytes: Buffer) => bytes;

/**
 * A grpc-js channel to one address. Its retries stay on. With no policy they only resend a call that
 * the server never took in, such as one that crossed its notice that the connection is too old.
 */
export class GrpcChannel implements Channel {
  readonly client: Client;
  readonly access: Access;
  openStreams = 0;

  constructor(name: Address, ip: string, access: Access) {
    const { host, port } = name;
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

  probe(report: (outcome: ProbeOutcome) => void): Cancel {
    const request = Buffer.alloc(0);
    const call = this.client.makeUnaryRequest(HEALTH_CHECK, asIs, asIs, request, (error, answer) =>
      report({
        // A proxy may not route health checks, and then its answer is all there is to go by.
        serving: answer?.equals(SERVING) ?? error?.code === Status.UNIMPLEMENTED,
        unreachable: error?.code === Status.UNAVAILABLE ? errorOf(error).message : undefined,
      }),
    );
    return () => call.cancel();
  }

  call<Response>({ path, bytes, decode }: UnaryRequest<Response>, reply: Reply<Response>): Cancel {
    const { metadata } = this.access;
    const call = this.client.makeUnaryRequest(
      path,
      asIs,
      decode,
      bytes,
      metadata,
      (error, answer) => (error ? reply.fail(errorOf(error)) : reply.succeed(answer as Response)),
    );
    return () => call.cancel();
  }

  openStream(sequence: string): BlockStream {
    return new GrpcBlockStream(this, sequence);
  }

  close(): void {
    this.client.close();
  }
}
