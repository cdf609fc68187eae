// The TypeScript client's driver. ../README.md has the protocol.
import { createInterface } from "node:readline";
import { createClient, EntryKind } from "../../../client/index.js";
import { createFakeClient } from "../../../client/testing/index.js";
import { optionsOf } from "../../vectors/texts.js";

let client;
const prefetches = new Map();

function use(opened) {
  client = opened;
  prefetches.clear();
}

function prefetchOf(sequence) {
  if (!prefetches.has(sequence)) prefetches.set(sequence, client.prefetch(sequence));
  return prefetches.get(sequence);
}

async function repeat(count, next) {
  const ids = [];
  while (ids.length < count) ids.push(await next());
  return ids;
}

const failureOf = ({ reason, message, retryAfterMs }) => ({
  error: { reason, message, retryAfterMs },
});

const entryOf = (entry) => ({
  number: entry.number,
  firstNumber: entry.firstNumber ?? entry.number,
  text: entry.text,
  key: entry.key,
  scope: entry.scope,
  period: entry.period ?? "",
  date: entry.date ?? "",
  kind: EntryKind[entry.kind].replace("ENTRY_KIND_", "").toLowerCase(),
  caller: entry.caller,
  imported: entry.imported ?? false,
  assignedAtMs: entry.assignedAt?.getTime() ?? 0,
});

const CALLS = {
  open: ({ options }) => use(createClient(options)),
  fake: ({ sequences }) =>
    use(
      createFakeClient({ sequences: sequences.map(({ name, ...rest }) => optionsOf(name, rest)) }),
    ),
  outage: ({ on }) => client.setOutage(on),
  next: ({ sequence, count, timeoutMs }) =>
    repeat(count, () => client.next(sequence, { timeoutMs })),
  prefetch: ({ sequence, count }) => repeat(count, () => prefetchOf(sequence).next()),
  nextBatch: ({ sequence, count }) => client.nextBatch(sequence, count),
  assign: async ({ sequence, key, scope, date, timeoutMs }) =>
    entryOf(await client.assign(sequence, { key, scope, date }, { timeoutMs })),
  assignBatch: async ({ sequence, documents }) =>
    (await client.assignBatch(sequence, documents)).map((result) =>
      result instanceof Error ? failureOf(result) : entryOf(result),
    ),
  lastNumber: async ({ sequence, scope, date }) =>
    entryOf(await client.lastNumber(sequence, { scope, date })),
  findNumber: async ({ sequence, scope, date, key, number }) =>
    entryOf(
      await client.findNumber(sequence, { scope, date, key, number: number && BigInt(number) }),
    ),
  listNumbers: async ({ sequence, scope, date }) => {
    const entries = [];
    for await (const one of client.listNumbers(sequence, { scope, date }))
      entries.push(entryOf(one));
    return entries;
  },
  nextText: ({ sequence }) => client.nextText(sequence),
  toText: ({ sequence, id, scope, period, date }) =>
    client.toText(sequence, { id: BigInt(id), scope, period, date }),
  parseText: async ({ sequence, text, scope }) => {
    const parsed = await client.parseText(sequence, text, { scope });
    return { id: parsed.id, scope: parsed.scope ?? "", period: parsed.period ?? "" };
  },
  clusterId: () => client.clusterId ?? "",
  close: () => client?.close(),
  running: () => process.getActiveResourcesInfo().filter((kind) => !/Pipe|TTY/.test(kind)),
};

async function answer(command) {
  try {
    return { value: await CALLS[command.call](command) };
  } catch (error) {
    return failureOf(error);
  }
}

createInterface(process.stdin).on("line", async (line) => {
  const command = JSON.parse(line);
  const reply = { tag: command.tag, ...(await answer(command)) };
  console.log(JSON.stringify(reply, (_, one) => (typeof one === "bigint" ? String(one) : one)));
});
