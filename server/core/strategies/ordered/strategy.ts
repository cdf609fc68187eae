import { TicketdError } from "../../../../client/common/errors.js";
import { majorityOf, seatsOf } from "../../protocol/membership.js";
import { checkPast, maxSetting, valuesLeft } from "../counting.js";
import { LOW_SHARE, type Strategy } from "../strategy.js";
import { rangeAt } from "./dating.js";
import { describeClosedSequence, isClosed, type OrderedDefinition } from "./definition.js";
import { OrderedIssuer } from "./ordered-issuer.js";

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
    return {
      share,
      warning: `sequence "${name}" has under a tenth of its numbers for ${date} left. For more, create a sequence with more --digits`,
    };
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

  problemsOf(record, membership) {
    const { name } = record.definition;
    if (isClosed(record, membership)) return [describeClosedSequence(name)];
    const [seats, members] = [seatsOf(membership), membership.members.length];
    if (seats === members) return [];
    return [
      `sequence "${name}" needs ${majorityOf(membership)} nodes, as ${seats - members} of ${seats} seats ` +
        "are empty. Run the `node recover` or `node remove` command that was cut short again",
    ];
  },
};
