// A program written against release 0.3.0, with the upgrade steps of CHANGELOG.md: it has an admin
// token. It takes that, the address of a server to call, and the URLs of a cluster to start a server on.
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
  DatingPeriod,
  type DrawnBlocks,
  type GetStatusResponse,
  NodeState,
  type Prefetch,
  type PrefetchOptions,
  type Reason,
  type Sequence,
  type SequenceChanges,
  type SequenceOptions,
  TicketdError,
} from "ticketd/client";
import * as codec from "ticketd/codec";
import { type Log, type RunningServer, type ServerOptions, startServer } from "ticketd/server";
import * as stubs from "ticketd/stubs";
import { createFakeClient } from "ticketd/testing";

const [token, address = "", ...db] = process.argv.slice(2);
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
  const changes: SequenceChanges = { max: 2n ** 51n, headroom: 10n ** 9n };
  assert.equal((await admin.updateSequence(name, changes)).changed, true);
  await admin.updateSequence(`${name}.events`, { retired: true });
  const listed = await admin.listSequences({ includeRetired: true });
  assert.ok(listed.some((sequence) => sequence.name === `${name}.events`));
  const status: GetStatusResponse = await admin.getStatus();
  assert.ok(status.ready && status.nodes.some((node) => node.state === NodeState.NODE_STATE_UP));
}

async function draw(client: Client): Promise<void> {
  const options: PrefetchOptions = { maxAgeMs: 0, aheadMs: 1000, minSize: 10, maxSize: 100 };
  const cache: Prefetch = client.prefetch(name, { ...options, onError: (error) => error.reason });
  const ids: bigint[] = [await client.next(name, call), ...(await client.nextBatch(name, 500))];
  ids.push(await cache.next(), cache.tryNext() ?? (await cache.next(call)));
  assert.equal(new Set(ids.filter((id) => id > 5000n)).size, 503);
  await cache.ensure(20);
  assert.ok(cache.size >= 20);
  const drawn: DrawnBlocks = await client.nextBlocks(name, 5);
  assert.ok(drawn.blocks.length > 0 && drawn.maxAgeMs === 0);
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

async function drawInOrder(client: Client): Promise<void> {
  const [plain, daily] = [`${name}.plain`, `${name}.daily`];
  await client.admin.createSequence({ name: plain, ordered: {} });
  assert.deepEqual([await client.next(plain), ...(await client.nextBatch(plain, 2))], [1n, 2n, 3n]);
  const dated = { period: DatingPeriod.DATING_PERIOD_DAY, zone: "Asia/Seoul" };
  await client.admin.createSequence({ name: daily, ordered: { dated } });
  assert.match(String(await client.next(daily)), /^20\d{6}0+1$/);
  await assert.rejects(client.prefetch(plain).next(), { reason: "WRONG_STRATEGY" });
  assert.equal(client.clusterId, (await client.admin.getStatus()).clusterId);
}

async function numberDocuments(client: Client): Promise<void> {
  const invoices = `${name}.invoices`;
  const dated = { period: DatingPeriod.DATING_PERIOD_YEAR };
  const definition = { name: invoices, gapless: { dated }, template: "INV-{yyyy}-{n:6}" };
  assert.equal((await client.admin.createSequence(definition, { dryRun: true })).created, true);
  await client.admin.createSequence(definition);
  const where = { scope: "acme", date: "2026-03-31" };
  await client.admin.advanceNumbers(invoices, [{ ...where, past: 1041n }]);
  const { number, text, period } = await client.assign(invoices, { ...where, key: "a" });
  assert.deepEqual([number, text, period], [1042n, "INV-2026-001042", "2026-01-01"]);
  assert.equal((await client.assign(invoices, { scope: "acme", key: "a" })).number, number);
  await assert.rejects(client.assign(invoices, { scope: "acme", key: "a", date: "2025-01-01" }), {
    reason: "KEY_REUSED",
  });
  assert.equal((await client.findNumber(invoices, { ...where, number })).key, "a");
  const listed: bigint[] = [];
  for await (const entry of client.listNumbers(invoices, where)) listed.push(entry.number);
  assert.deepEqual(listed, [1041n, 1042n]);
  assert.equal((await client.parseText(invoices, text, { scope: "acme" })).id, number);
}

async function useTexts(client: Client): Promise<void> {
  const customers = `${name}.customers`;
  const secret = Buffer.from("2b7e151628aed2a6abf7158809cf4f3c", "hex");
  const definition = { name: customers, autoIncrement: {}, template: "cus_{secret62:11}" };
  const { sequence } = await client.admin.createSequence(definition, { secret });
  assert.equal(await client.toText(customers, 1n), "cus_w3GKQOBQM7L");
  const { id, text } = await client.nextText(customers);
  const template = codec.createTemplate(sequence, { secret });
  assert.deepEqual([template.format(id), template.parse(text).id], [text, id]);
}

async function useFake(): Promise<void> {
  const fake = createFakeClient({
    sequences: ["orders", { name: "invoices", gapless: {}, template: "INV-{n:6}" }],
  });
  assert.equal(await fake.next("orders"), 1n);
  assert.equal((await fake.assign("invoices", { key: "order-1" })).text, "INV-000001");
  await fake.close();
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
  assert.equal(codec.toBase62(11157n, { alphabet: "sortable" }), "2tx");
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
  const march = codec.snowflakeRange("2026-03-01", "2026-03-31T23:59:59.999Z");
  assert.equal(codec.decodeSnowflake(march.max).time.toISOString(), "2026-03-31T23:59:59.999Z");
  assert.equal(codec.DEFAULT_LAYOUT.bits.time, 41);
  const obfuscator: codec.Obfuscator = codec.createObfuscator({
    key: new Uint8Array(16),
    length: 7,
  });
  assert.equal(obfuscator.encode(42n), "GJkFs8i");
  assert.equal(obfuscator.decode("GJkFs8i"), 42n);
  assert.equal(codec.inspectUuid("017f22e2-79b0-7cc3-98c4-dc0c0c07398f").version, 7);
}

async function serve(): Promise<void> {
  const log: Log = { info() {}, warn() {}, error() {} };
  const callers = { shop: { tokens: ["token-of-the-shop-0123456789"], sequences: ["def*"] } };
  const options: ServerOptions = { db, listen: 0, httpListen: 0, restListen: 0, callers, log };
  const server: RunningServer = await startServer({ ...options, reserveAheadMs: 1000 });
  const token = callers.shop.tokens[0];
  const client = createClient({ servers: [address], token, timeoutMs: 30_000 });
  client.setServers([server.address]);
  assert.ok((await client.next()) > 0n);
  const headers = { authorization: `Bearer ${token}` };
  const url = `http://${server.restAddress}/v1/next/default`;
  assert.match(await (await fetch(url, { method: "POST", headers })).text(), /^\d+\n$/);
  await client.close();
  await server.close();
}

const options: ClientOptions = {
  servers: [address],
  token,
  timeoutMs: 30_000,
  hedgeAfterMs: 100,
  tls: false,
  routing: "by-sequence",
  onWarning: () => assert.fail("no server is a stranger"),
};
const client = createClient(options);
await administer(client.admin);
await draw(client);
await drawInOrder(client);
await numberDocuments(client);
await useTexts(client);
await useFake();
await useStubs();
useCodec();
await serve();
await client.close();
console.log("done");
