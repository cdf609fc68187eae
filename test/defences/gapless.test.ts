// With each rule of gapless rounds taken out, the simulation's judge finds a fault in the ledger.
import { expect, test } from "vitest";
import { FOCUSES, GAPLESS_WITHOUT } from "../simulation/gapless-doubles.js";
import { simulate } from "../simulation/world.js";

test.each(Object.keys(GAPLESS_WITHOUT))("without the %s, the judge finds a fault", async (rule) => {
  const focus = FOCUSES[rule];
  for (let seed = 0; seed < 1000; seed++) {
    const error = await GAPLESS_WITHOUT[rule](seed, { focus }).catch((error) => error);
    if (!/^"numbers" at \d+ ms/.test(error.message)) continue;
    await expect(simulate(seed, { focus })).resolves.toHaveProperty("faults");
    return;
  }
  expect.fail("1,000 seeds found nothing");
});
