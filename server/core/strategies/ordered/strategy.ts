import { TicketdError } from "../../../../client/common/errors.js";
import { problem } from "../../protocol/problem.js";
import { currentOf, highestOf } from "../../protocol/records.js";
import { checkPast, maxSetting, valuesLeft } from "../counting.js";
import { isClosed } from "../majority.js";
import { LOW_SHARE, type Strategy } from "../strategy.js";
import { rangeAt } from "./dating.js";
import type { OrderedDefinition } from "./definition.js";
import { OrderedIssuer } from "./ordered-issuer.js";
import { exhaustionOf } from "./position.js";

/** Ordered: the ticket server's 1, 2, 3, granted by a majority of the nodes with no leader. */
export const ordered: Strategy<OrderedDefinition> = {
  title: "an ordered",
  needsMajority: true,
  createIssuer: (record, context) => new OrderedIssuer(record, context),
  isClosed,

  flagsOf: ({ start, max, dated }) =>
    dated
      ? `--dated ${dated.period} --zone ${dated.zone} --digits ${dated.digits}`
      : `--start ${start} --max ${max}`,

  settingsFor: (definition, change) => (definition.dated ? {} : maxSetting(definition, change)),

  rangeLeft(definition, progress) {
    const { name, dated } = definition;
    if (!dated) return valuesLeft(definition, progress);
    const { date, floor, limit } = rangeAt(dated, progress.nowMs);
    const used = progress.highest > floor && progress.highest <= limit ? progress.highest : floor;
    const share = Number(limit - used) / Number(limit - floor);
    if (share >= LOW_SHARE) return { share };
    return { share, warning: problem("period-low", { sequence: name, date }) };
  },

  checkAdvance(definition, past, nowMs) {
    checkPast(definition, past);
    const period = definition.dated && rangeAt(definition.dated, nowMs);
    if (!period || past <= period.limit) return;
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `past must be at most ${period.limit}: a later date would stop the sequence until it came; got ${past}`,
    );
  },

  problemsOf(record, { nowMs, timeConfirmed, causes }) {
    const [definition, highest] = [currentOf(record), highestOf(record)];
    const { name: sequence, dated } = definition;
    if (dated && !timeConfirmed)
      return [problem("clocks-disagree", { sequence, causes: causes() })];
    const range = dated && rangeAt(dated, nowMs);
    const spent = range ? highest === range.limit : highest >= definition.max;
    return spent ? [exhaustionOf(definition, range, 0n)] : [];
  },
};
