import { currentOf, highestOf, larger } from "../../protocol/records.js";
import { ReserveIssuer } from "../../serving/reserve-issuer.js";
import { checkPast, maxSetting, valuesLeft } from "../counting.js";
import type { Strategy } from "../strategy.js";
import { BlockReserve } from "./block-reserve.js";
import { type AutoIncrementDefinition, headroomSetting } from "./definition.js";
import { headroomAbove, headroomLeft } from "./headroom.js";

/** Multi-master auto-increment: each node steps by k from an offset of its own. */
export const autoIncrement: Strategy<AutoIncrementDefinition> = {
  title: "an auto-increment",
  createIssuer: (record, context) => new ReserveIssuer(new BlockReserve(record, context), context),
  flagsOf: ({ start, max, headroom }) =>
    `--start ${start} --max ${max}${headroom ? ` --headroom ${headroom}` : ""}`,
  settingsFor: (definition, change) => ({
    ...maxSetting(definition, change),
    ...headroomSetting(change),
  }),
  isOwnMark: (_, { slot }, { offset }) => slot === offset,
  rangeLeft: valuesLeft,
  checkAdvance: checkPast,
  nextCeiling: (record, step) => headroomAbove(currentOf(record), highestOf(record), step),

  problemsOf(record, { step }) {
    const [definition, ceiling] = [currentOf(record), record.granted];
    if (headroomLeft(definition, { highest: highestOf(record), ceiling, step }) >= 0.25) return [];
    return [
      `sequence "${definition.name}" is close to its ceiling, ${ceiling}, which only all nodes ` +
        "together can raise. Bring back or force out any that is down, give every server every " +
        `URL, and run \`ticketd sequence advance ${definition.name} --past 0\``,
    ];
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
