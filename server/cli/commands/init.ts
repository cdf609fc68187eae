import type { Command } from "commander";
import { initCluster } from "../../core/commands/init.js";
import { MAX_STEP } from "../../core/protocol/membership.js";
import {
  type ChangeFlags,
  contextOf,
  withTrustFlag,
  requireDatabases,
  withDatabaseFlags,
} from "../input/databases.js";
import { examples } from "../input/usage.js";
import { wholeNumber } from "../input/values.js";

export function addInit(program: Command): void {
  withTrustFlag(withDatabaseFlags(program.command("init")))
    .summary("make a cluster of empty databases")
    .description("Makes a cluster, with offsets 1 to n in the order given. It can be run again.")
    .option(
      "--step <number>",
      "the step; default: the number of nodes",
      wholeNumber({ min: 1, max: MAX_STEP }),
    )
    .addHelpText("after", examples("init --db postgres://db-a/ids --db postgres://db-b/ids"))
    .action(async (flags: ChangeFlags & { step?: number }) => {
      await initCluster(await requireDatabases(flags), flags.step, contextOf(flags));
    });
}
