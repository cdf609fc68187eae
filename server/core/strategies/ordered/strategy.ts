import { TicketdError } from "../../../../client/common/errors.js";
import { problem } from "../../protocol/problem.js";
import { currentOf, highestOf } from "../../protocol/records.js";
import { checkPast, maxSetting, valuesLeft } from "../counting.js";
import { LOW_SHARE, type Strategy } from "../strategy.js";
import { type Dating, rangeAt } from "./dating.js";
import type { OrderedDefinition } from "./definition.js";
import { OrderedIssuer } from "./ordered-issuer.js";
import { exhaustionOf } from "./position.js";

/** Ordered: the ticket server's 1, 2, 3, granted by a majority of the nodes with no leader. */
export const ordered: Strategy<OrderedDefinition> = {
  title: "an ordered",
  needsMajority: true,
  createIssuer: (record, context) => new OrderedIssuer(record, context),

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
    if (definition.dated && past > 0n) checkDatedPast(definition.dated, past, nowMs);
  },

  highestMarkAt: ({ dated }, timeMs) => dated && rangeAt(dated, timeMs).limit,

  problemsOf(record, { nowMs }) {
    const [definition, highest] = [currentOf(record), highestOf(record)];
    const range = definition.dated && rangeAt(definition.dated, nowMs);
    const spent = range ? highest === range.limit : highest >= definition.max;
    return spent ? [exhaustionOf(definition, range, 0n)] : [];
  },
};

/** An ID of an earlier period is no mistake: a script gives the same one at every deploy. */
function checkDatedPast(dating: Dating, past: bigint, nowMs: number): void {
  const { floor, limit } = rangeAt(dating, nowMs);
  const invalid = (why: string) => new TicketdError("INVALID_ARGUMENT", `past must be ${why}`);
  if (past > limit) {
    throw invalid(
      `at most ${limit}: a later date would stop the sequence until it came; got ${past}`,
    );
  }
  if (past >= rangeAt(dating, 0).floor) return;
  const counter = past <= limit - floor ? past : 1n;
  throw invalid(`a whole ID with its date, such as ${floor + counter}; got ${past}`);
}
