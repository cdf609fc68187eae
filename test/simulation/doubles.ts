// Each takes one defence out, to show that the simulation would notice its loss.
import { SnowflakeCursor } from "../../server/core/strategies/snowflake/cursor.js";
import { MemoryNode } from "./memory-node.js";
import { simulate } from "./world.js";

const on = (Node) => (seed, options) => simulate(seed, { ...options, Node });

export const WITHOUT = {
  witness: on(
    class extends MemoryNode {
      witness(request) {
        const answer = super.witness(request);
        return answer.refused ? answer : { ...answer, previous: 0n };
      }
    },
  ),

  ceiling: on(
    class extends MemoryNode {
      ceilingOf({ definition }) {
        return definition.max;
      }
    },
  ),

  fencing: on(
    class extends MemoryNode {
      isFenced() {
        return false;
      }
    },
  ),

  "membership check": on(
    class extends MemoryNode {
      isInStep() {
        return true;
      }
    },
  ),

  "closed worker numbers": on(
    class extends MemoryNode {
      closedUntilMs() {
        return 0;
      }
    },
  ),

  /** The server goes on using its worker number past the end of its window. */
  async "window bound"(seed, options) {
    const { prototype } = SnowflakeCursor;
    const { take } = prototype;
    prototype.take = function (count, nowMs) {
      const { window } = this;
      if (!window) return take.call(this, count, nowMs);
      const { endMs } = window;
      window.endMs = Infinity;
      try {
        return take.call(this, count, nowMs);
      } finally {
        window.endMs = endMs;
      }
    };
    try {
      return await simulate(seed, options);
    } finally {
      prototype.take = take;
    }
  },
};
