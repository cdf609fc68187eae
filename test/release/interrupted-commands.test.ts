import { test } from "vitest";
import { COMMANDS, expectSoundAfterEachKill } from "../faults/interruptions.js";
import { programs } from "../support/programs.js";

test.skipIf(!programs.postgres).for(Object.keys(COMMANDS))(
  "%s, killed after any of its writes and run again, ends in a sound state",
  (name) => expectSoundAfterEachKill(name),
);
