import { TicketdError } from "../../../client/common/errors.js";
import type { Cluster } from "../cluster/cluster.js";
import { type Runtime, sleep } from "../runtime.js";
import type { Demand, Outcome, Reserve } from "./reserve.js";

/** Rounds lost to racing servers or a changing membership before a refill counts as failed. */
const MAX_ROUNDS = 16;

/** Makes one reservation, trying each node in turn. Throws a TicketdError if none can be had. */
export async function refill(
  reserve: Reserve,
  demand: () => Demand,
  { cluster, runtime }: { cluster: Cluster; runtime: Runtime },
): Promise<void> {
  const outcomes = new Set<Outcome>();
  let refreshed = false;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    outcomes.clear();
    // A random first node spreads the servers, and so the IDs, over the offsets.
    const activeNodes = cluster.activeNodes();
    activeNodes.push(...activeNodes.splice(0, Math.floor(runtime.random() * activeNodes.length)));
    for (const attempt of reserve.attempts(activeNodes, demand())) {
      const outcome = await attempt();
      if (outcome === "reserved") return;
      outcomes.add(outcome);
      if (outcome === "membership") break;
    }

    if (outcomes.has("membership") || outcomes.has("trimmed") || outcomes.has("stalled")) {
      await sleep(runtime, runtime.random() * Math.min(100, 2 ** round));
      if (outcomes.has("membership")) await cluster.refresh();
    } else if (!refreshed) {
      // Before giving up, see whether a node that seemed down or unfit is back.
      refreshed = true;
      await cluster.refresh();
    } else if (!(await reserve.unblock?.(outcomes))) {
      break;
    }
  }
  const problems = cluster.problems.ofNodes();
  throw (
    reserve.errorFor(outcomes) ??
    new TicketdError(
      "NO_NODE",
      `nothing is left in reserve for sequence "${reserve.definition.name}", and no node can ` +
        `give more: ${problems.join("; ") || `refused for ${[...outcomes].join(", ")}. Run \`ticketd check\``}`,
    )
  );
}
