import { expect, test } from "vitest";
import { ballotOf, counterOf, versionOf } from "../../server/core/protocol/ledger.js";

test("ballots sort by version and then by counter, however large those are", () => {
  const sizes = [0, 9, 16, 2 ** 32, Date.UTC(2026, 0), Number.MAX_SAFE_INTEGER];
  const pairs = sizes.flatMap((version) => sizes.map((counter) => [version, counter]));
  const ballots = pairs.map(([version, counter]) => ballotOf(version, counter, "unique"));
  expect(ballots.toSorted().map((ballot) => [versionOf(ballot), counterOf(ballot)])).toEqual(pairs);
});
