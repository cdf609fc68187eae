import type { Member } from "../../protocol/membership.js";
import { problem } from "../../protocol/problem.js";
import { currentOf, highestOf, larger } from "../../protocol/records.js";
import { ReserveIssuer } from "../../serving/reserve-issuer.js";
import { checkPast, maxSetting, valuesLeft } from "../counting.js";
import type { Strategy } from "../strategy.js";
import { BlockReserve } from "./block-reserve.js";
import { type AutoIncrementDefinition, headroomSetting } from "./definition.js";
import { checkHeadroom, headroomAbove, headroomLeft, isFar } from "./headroom.js";

/** Multi-master auto-increment: each node steps by k from an offset of its own. */
export const autoIncrement: Strategy<AutoIncrementDefinition> = {
  title: "an auto-increment",
  createIssuer: (record, context) => new ReserveIssuer(new BlockReserve(record, context), context),
  flagsOf: ({ start, max, headroom }) =>
    `--start ${start} --max ${max}${headroom ? ` --headroom ${headroom}` : ""}`,
  settingsFor(definition, change) {
    const settings = { ...maxSetting(definition, change), ...headroomSetting(change) };
    const { headroom = definition.headroom } = settings;
    if (headroom !== definition.headroom) checkHeadroom({ ...definition, ...settings });
    return settings;
  },
  checkNew: checkHeadroom,
  isOwnMark: (_, { slot }, { offset }) => slot === offset,
  rangeLeft: valuesLeft,
  checkAdvance: checkPast,
  nextCeiling: (record, step) => headroomAbove(currentOf(record), highestOf(record), step),
  isCeilingFar: (record, step) =>
    isFar(currentOf(record), { highest: highestOf(record), ceiling: record.proposed, step }),

  problemsOf(record, { membership, granting, missing, causes }) {
    const [definition, ceiling, highest] = [currentOf(record), record.granted, highestOf(record)];
    const { name: sequence, max } = definition;
    const step = BigInt(membership.step);
    const nextOf = ({ offset }: Member) =>
      highest + step - ((highest + step - BigInt(offset)) % step);
    const hasRoom = (members: readonly Member[], limit: bigint) =>
      members.some((member) => nextOf(member) <= limit);
    if (!hasRoom(membership.members, max))
      return [problem("exhausted", { sequence, max, left: 0n })];
    if (granting.length > 0 && !hasRoom(granting, max)) {
      return [problem("no-node", { sequence, causes: causes() })];
    }
    if (
      missing.length > 0 &&
      !hasRoom(granting.length > 0 ? granting : membership.members, ceiling)
    ) {
      return [problem("ceiling-reached", { sequence, missing, causes: causes() })];
    }
    const at = { highest, ceiling, step: membership.step };
    if (isFar(definition, at)) return [problem("ceiling-far", { sequence, ceiling, highest })];
    const left = headroomLeft(definition, at);
    return left < 0.25 ? [problem("ceiling-near", { sequence, ceiling, missing })] : [];
  },

  notesOnUpdate(before, after) {
    const { headroom } = currentOf(after);
    const room = after.granted - highestOf(after);
    if (
      !headroom ||
      headroom === currentOf(before).headroom ||
      before.granted < after.granted ||
      room <= headroom
    )
      return [];
    return [
      `A ceiling never falls, so the smaller headroom applies only once IDs near ${after.granted}. ` +
        "Until then, the recovery of a node still skips to that value.",
    ];
  },

  /** A lost node may have given out anything in its offset up to the highest ceiling proposed. */
  marksAfterLoss: (record, slot) => [{ slot, mark: larger(record.proposed, highestOf(record)) }],

  /**
   * The ceiling may have been raised since the backup. And a `--past` that was read off the callers'
   * tables lacks what servers and clients still hold.
   */
  afterBackup(record, step) {
    const known = larger(record.proposed, highestOf(record));
    return { ...record, proposed: headroomAbove(currentOf(record), known, step) };
  },
};
