import { TicketdError } from "../../../../client/common/errors.js";
import { writesSlotOf } from "../../protocol/acceptor.js";
import { problem } from "../../protocol/problem.js";
import { currentOf } from "../../protocol/records.js";
import type { SequenceIssuer } from "../../serving/sequence-issuer.js";
import { maxSetting, valuesLeft } from "../counting.js";
import type { Strategy } from "../strategy.js";
import { copyLedger } from "./copy.js";
import type { GaplessDefinition } from "./definition.js";
import { GaplessIssuer } from "./gapless-issuer.js";

/** Gapless: 1, 2, 3 in each scope, and the same number for a key each time that it is asked. */
export const gapless: Strategy<GaplessDefinition> = {
  title: "a gapless",
  needsMajority: true,
  perScope: true,
  createIssuer: (record, context) => new GaplessIssuer(record, context),
  copyRest: copyLedger,
  isOwnMark: (_, { slot }, member) => slot === writesSlotOf(member),
  settingsFor: maxSetting,
  rangeLeft: valuesLeft,

  problemsOf(record) {
    const { name: sequence, max } = currentOf(record);
    const { fullest, floor } = record;
    const isFull = fullest && floor >= max;
    return isFull ? [problem("scope-full", { sequence, scope: fullest.scope, max })] : [];
  },

  flagsOf: ({ start, max, dated, zone }) =>
    [
      `--start ${start} --max ${max}`,
      dated && `--dated ${dated.period} --zone ${dated.zone}`,
      zone && `--zone ${zone}`,
      dated?.yearStarts && `--year-starts ${dated.yearStarts}`,
      dated?.dayStarts && `--day-starts ${dated.dayStarts}`,
    ]
      .filter(Boolean)
      .join(" "),
};

export function asNumbers(issuer: SequenceIssuer): GaplessIssuer {
  if (issuer instanceof GaplessIssuer) return issuer;
  const { name, created } = issuer.sequence;
  throw new TicketdError(
    "WRONG_STRATEGY",
    `sequence "${name}" has the strategy ${created.strategy}, and keeps no keys. Draw its IDs with ` +
      "`next`, or create a sequence with `--strategy gapless`",
  );
}
