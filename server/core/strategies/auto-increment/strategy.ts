import { highestOf, larger } from "../../protocol/records.js";
import { ReserveIssuer } from "../../serving/reserve-issuer.js";
import { checkPast, valuesLeft } from "../counting.js";
import type { Strategy } from "../strategy.js";
import { BlockReserve } from "./block-reserve.js";
import type { AutoIncrementDefinition } from "./definition.js";
import { headroomAbove, headroomLeft } from "./headroom.js";

/** Multi-master auto-increment: each node steps by k from an offset of its own. */
export const autoIncrement: Strategy<AutoIncrementDefinition> = {
  title: "an auto-increment",
  createIssuer: ({ definition }, context) =>
    new ReserveIssuer(new BlockReserve(definition, context), context),
  flagsOf: ({ start, max }) => `--start ${start} --max ${max}`,
  rangeLeft: valuesLeft,
  checkAdvance: checkPast,
  nextCeiling: (record, step) => headroomAbove(record.definition, highestOf(record), step),

  problemsOf(record, { step }) {
    const { definition, granted: ceiling } = record;
    if (headroomLeft(definition, { highest: highestOf(record), ceiling, step }) >= 0.25) return [];
    return [
      `sequence "${definition.name}" is close to its ceiling, ${ceiling}, which only all nodes ` +
        "together can raise. Bring back or force out any that is down, give every server every " +
        `URL, and run \`ticketd sequence advance ${definition.name} --past 0\``,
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
    return { ...record, proposed: headroomAbove(record.definition, known, step) };
  },
};
