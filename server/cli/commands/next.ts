import { Argument } from "commander";
import { ID_FORMATS, type IdFormat } from "../../../client/codec/formats.js";
import { DEFAULT_SEQUENCE, MAX_ITEMS } from "../../../client/common/limits.js";
import type { Client } from "../../../client/index.js";
import { CONNECT_FLAGS, withSequence } from "../input/connect.js";
import { formatFlag } from "../input/id-text.js";
import { command, flag } from "../input/usage.js";
import { wholeNumber } from "../input/values.js";
import { LINES_A_WRITE, printLines } from "../output/output.js";

type Format = IdFormat | "text";

export const next = command("next", {
  description: "print new IDs, one a line",
  examples: ["next", "next orders --count 10 --format base62 --server ids-a:50051,ids-b:50051"],
  args: [new Argument("[sequence]", "the sequence to draw from").default(DEFAULT_SEQUENCE)],
  flags: {
    count: flag("<number>", "how many", wholeNumber({ min: 1, max: 1e9 })).default(1),
    format: formatFlag("how to write them; text is by the template", "text"),
    ...CONNECT_FLAGS,
  },
  run: (flags, sequence: string) =>
    withSequence(sequence, flags, async (client) => {
      // Starts small and grows while answers are quick, so a slow layout does not time out.
      for (let left = flags.count, size = 1000; left > 0;) {
        const startedMs = performance.now();
        const lines = await draw(client, sequence, Math.min(left, size), flags.format);
        if (performance.now() - startedMs < 250) size = Math.min(LINES_A_WRITE, 2 * size);
        await printLines(lines);
        left -= lines.length;
      }
    }),
});

/** Texts may be fewer than `count`. */
async function draw(
  client: Client,
  name: string,
  count: number,
  format: Format,
): Promise<string[]> {
  if (format !== "text") return (await client.nextBatch(name, count)).map(ID_FORMATS[format]);
  // The client merges these into one request.
  const calls = Array.from({ length: Math.min(count, MAX_ITEMS) }, () => client.nextText(name));
  return (await Promise.all(calls)).map(({ text }) => text);
}
