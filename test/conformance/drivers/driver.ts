// The TypeScript client's driver. ../README.md has the protocol.
import { createInterface } from "node:readline";
import { createClient } from "../../../client/index.js";
import { createFakeClient } from "../../../client/testing/index.js";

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

const FAKE_STRATEGIES = { "auto-increment": "autoIncrement" };

const CALLS = {
  open: ({ options }) => use(createClient(options)),
  fake: ({ sequences }) =>
    use(
      createFakeClient({
        sequences: sequences.map(({ name, strategy, template }) => ({
          name,
          template,
          [FAKE_STRATEGIES[strategy] ?? strategy]: {},
        })),
      }),
    ),
  next: ({ sequence, count }) => repeat(count, () => client.next(sequence)),
  prefetch: ({ sequence, count }) => repeat(count, () => prefetchOf(sequence).next()),
  nextBatch: ({ sequence, count }) => client.nextBatch(sequence, count),
  assign: async ({ sequence, key, scope, date }) => {
    const { number, text, period, assignedAt } = await client.assign(sequence, {
      key,
      scope,
      date,
    });
    return { number, text, period: period ?? "", assignedAtMs: assignedAt.getTime() };
  },
  nextText: ({ sequence }) => client.nextText(sequence),
  toText: ({ sequence, id, scope, period }) =>
    client.toText(sequence, { id: BigInt(id), scope, period }),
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
  } catch ({ reason, message, retryAfterMs }) {
    return { error: { reason, message, retryAfterMs } };
  }
}

createInterface(process.stdin).on("line", async (line) => {
  const command = JSON.parse(line);
  const reply = { tag: command.tag, ...(await answer(command)) };
  console.log(JSON.stringify(reply, (_, one) => (typeof one === "bigint" ? String(one) : one)));
});
