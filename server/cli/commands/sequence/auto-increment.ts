import { grouped } from "../../output/output.js";
import type { StrategyFlags } from "./strategy.js";

export const autoIncrement: StrategyFlags = {
  field: "autoIncrement",
  flags: ["start", "max", "headroom"],

  define: (name, { start, max, headroom }) => ({ name, autoIncrement: { start, max, headroom } }),

  fields: ({ autoIncrement, highestMark }) => ({ ...autoIncrement, highestMark }),

  moreFields: ({ ceiling, effectiveHeadroom }) => ({ ceiling, effectiveHeadroom }),

  explain({ name, effectiveHeadroom, ceiling, highestMark }) {
    // A server of the first release reports only the room that is left of it.
    const headroom = grouped(effectiveHeadroom ?? ceiling - highestMark);
    return [
      `The headroom is ${headroom}. While a node is down, up to that many values can be used.`,
      "The cost is that recovering a node makes the IDs jump by up to as many.",
      `To change it: ticketd sequence update ${name} --headroom N`,
    ];
  },
};
