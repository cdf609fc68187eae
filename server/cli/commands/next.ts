import type { Command } from "commander";
import { ID_FORMATS, type IdFormat } from "../../../client/codec/formats.js";
import { DEFAULT_SEQUENCE } from "../../../client/common/limits.js";
import { type ConnectFlags, withConnectFlags } from "../input/connect.js";
import { withSequence } from "../input/suggest.js";
import { formatOption } from "../input/id-text.js";
import { LINES_A_WRITE, printLines } from "../output/output.js";
import { examples } from "../input/usage.js";
import { wholeNumber } from "../input/values.js";

export function addNext(program: Command): void {
  const command = program
    .command("next")
    .description("print new IDs, one a line")
    .argument("[sequence]", "the sequence to draw from", DEFAULT_SEQUENCE)
    .option("--count <number>", "how many", wholeNumber({ min: 1, max: 1e9 }), 1)
    .addOption(formatOption("how to write them"))
    .addHelpText(
      "after",
      examples("next", "next orders --count 10 --format base62 --server ids-a:50051,ids-b:50051"),
    );
  withConnectFlags(command).action(
    (sequence: string, flags: ConnectFlags & { count: number; format: IdFormat }) =>
      withSequence(sequence, flags, async (client) => {
        // Starts small and grows while answers are quick, so a slow layout does not time out.
        for (let left = flags.count, size = 1000; left > 0;) {
          const startedMs = performance.now();
          const ids = await client.nextBatch(sequence, Math.min(left, size));
          if (performance.now() - startedMs < 250) size = Math.min(LINES_A_WRITE, 2 * size);
          await printLines(ids.map(ID_FORMATS[flags.format]));
          left -= ids.length;
        }
      }),
  );
}
