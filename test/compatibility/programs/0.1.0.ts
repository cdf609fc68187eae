// A program written against release 0.1.0. It takes the address of a server to call, and the URLs
// of a cluster to start a server on.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { credentials } from "@grpc/grpc-js";
import {
  type Admin,
  type CallOptions,
  type Client,
  type ClientOptions,
  Code,
  createClient,
  type GetStatusResponse,
  NodeState,
  type Prefetch,
  type PrefetchOptions,
  type Reason,
  type Sequence,
  type SequenceOptions,
  TicketdError,
} from "ticketd/client";
import * as codec from "ticketd/codec";
import { type Log, type RunningServer, type ServerOptions, startServer } from "ticketd/server";
import * as stubs from "ticketd/stubs";

const [address = "", ...db] = process.argv.slice(2);
const name = `orders-${process.pid}`;
const call: CallOptions = { timeoutMs: 30_000, signal: new AbortController().signal };

async function administer(admin: Admin): Promise<void> {
  const definition: SequenceOptions = { name, autoIncrement: { start: 1000n, max: 2n ** 50n } };
  assert.equal((await admin.createSequence(definition, call)).created, true);
  assert.equal((await admin.createSequence(definition)).created, false);
  const bits = { time: 41, datacenter: 0, worker: 5, counter: 7 };
  await admin.createSequence({ name: `${name}.events`, snowflake: { bits, workers: "0-15" } });
  const events: Sequence = await admin.getSequence(`${name}.events`);
  assert.deepEqual(events.snowflake?.bits, bits);
  assert.equal((await admin.advanceSequence(name, 5000n)).autoIncrement?.start, 1000n);
  assert.ok((await admin.listSequences()).some((sequence) => sequence.name === name));
  const status: GetStatusResponse = await admin.getStatus();
  assert.ok(status.ready && status.nodes.some((node) => node.state === NodeState.NODE_STATE_UP));
}

async function draw(client: Client): Promise<void> {
  const options: PrefetchOptions = { maxAgeMs: 0, aheadMs: 1000, minSize: 10, maxSize: 100 };
  const cache: Prefetch = client.prefetch(name, { ...options, onError: (error) => error.reason });
  const ids: bigint[] = [await client.next(name, call), ...(await client.nextBatch(name, 500))];
  ids.push(await cache.next(), cache.tryNext() ?? (await cache.next(call)));
  assert.equal(new Set(ids.filter((id) => id > 5000n)).size, 503);
  cache.close();
  assert.equal(cache.size, 0);

  const id: bigint = await client.next();
  const fields: codec.SnowflakeFields = await client.decode("default", id);
  assert.deepEqual(fields, codec.decodeSnowflake(id));

  const error: unknown = await client.next("no-such-sequence").catch((cause: unknown) => cause);
  assert.ok(error instanceof TicketdError);
  const reason: Reason = error.reason;
  assert.deepEqual([reason, error.code], ["UNKNOWN_SEQUENCE", Code.NOT_FOUND]);
}

async function useStubs(): Promise<void> {
  const ids = new stubs.IdServiceClient(address, credentials.createInsecure());
  const batch = await new Promise<stubs.NextBatchResponse>((resolve, reject) =>
    ids.nextBatch({ sequence: name, count: 3 }, (error, reply) =>
      error ? reject(error) : resolve(reply),
    ),
  );
  assert.equal(batch.ids.length, 3);
  const single = await new Promise<stubs.NextResponse>((resolve, reject) =>
    ids.next({ sequence: name }, (error, reply) => (error ? reject(error) : resolve(reply))),
  );
  assert.ok(batch.ids.every((id) => id < single.id));
  const stream = ids.streamBlocks();
  stream.end({ sequence: name, count: 7 });
  const [{ blocks }] = (await once(stream, "data")) as [stubs.StreamBlocksResponse];
  assert.equal(
    blocks.reduce((sum, block) => sum + block.count, 0),
    7,
  );
  ids.close();
  assert.ok(existsSync(new URL(import.meta.resolve("ticketd/proto/ticketd/v1/id_service.proto"))));
}

function useCodec(): void {
  assert.equal(codec.toBase62(11157n), "2TX");
  assert.equal(codec.fromBase62("2TX"), 11157n);
  const preset: codec.PresetName = "twitter";
  const tweet = 1541815603606036480n;
  const { time } = codec.decodeSnowflake(tweet, preset);
  assert.equal(time.toISOString(), "2022-06-28T16:07:40.105Z");
  const layout: codec.SnowflakeLayout = codec.PRESETS[preset];
  const { min, max } = codec.snowflakeRange(time, time, {
    epoch: layout.epochMs,
    bits: layout.bits,
  });
  assert.ok(min <= tweet && tweet <= max);
  assert.equal(codec.DEFAULT_LAYOUT.bits.time, 41);
  const obfuscator: codec.Obfuscator = codec.createObfuscator({
    key: new Uint8Array(16),
    length: 7,
  });
  assert.equal(obfuscator.encode(42n), "GJkFs8i");
  assert.equal(obfuscator.decode("GJkFs8i"), 42n);
  assert.equal(codec.inspectUuid("017f22e2-79b0-7cc3-98c4-dc0c0c07398f").version, 7);
}

async function serve(client: Client): Promise<void> {
  const log: Log = { info() {}, warn() {}, error() {} };
  const options: ServerOptions = { db, listen: 0, httpListen: 0, reserveAheadMs: 1000, log };
  const server: RunningServer = await startServer(options);
  client.setServers([server.address]);
  assert.ok((await client.next()) > 0n);
  await server.close();
}

const options: ClientOptions = {
  servers: [address],
  timeoutMs: 30_000,
  hedgeAfterMs: 100,
  tls: false,
};
const client = createClient(options);
await administer(client.admin);
await draw(client);
await useStubs();
useCodec();
await serve(client);
await client.close();
console.log("done");
