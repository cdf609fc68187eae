import type { Command } from "commander";
import { addAdvance } from "./sequence/advance.js";
import { addApply, addExport } from "./sequence/apply.js";
import { addAllowNew, addCreate } from "./sequence/create.js";
import { addList, addShow } from "./sequence/show.js";
import { addRetire, addUpdate } from "./sequence/update.js";
import { examples } from "../input/usage.js";

export function addSequence(program: Command): void {
  const sequence = program
    .command("sequence")
    .description("create, show and change sequences")
    .addHelpText(
      "after",
      examples("sequence create orders --strategy auto-increment", "sequence list"),
    );
  const commands = [addCreate, addList, addShow, addUpdate, addRetire, addAdvance];
  for (const add of [...commands, addApply, addExport, addAllowNew]) add(sequence);
}
