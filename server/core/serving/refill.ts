import { problem, ProblemError } from "../protocol/problem.js";
import { sleep } from "../runtime.js";
import type { FollowedSequence } from "./followed-sequence.js";
import type { Demand, Outcome, Reserve } from "./reserve.js";
import type { ServingContext } from "./sequence-issuer.js";

/** Rounds lost to racing servers or a changing membership before a refill counts as failed. */
const MAX_ROUNDS = 16;

/**
 * Makes one reservation, trying each node in turn, or ends early because the waiting requests must be
 * judged anew. Throws a ProblemError if none can be had.
 */
export async function refill(
  reserve: Reserve,
  demand: () => Demand,
  { cluster, runtime, reread, judge }: ServingContext,
): Promise<Outcome> {
  const outcomes = new Set<Outcome>();
  let refreshed = false;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    outcomes.clear();
    // A random first node spreads the servers, and so the IDs, over the offsets.
    const activeNodes = cluster.activeNodes();
    activeNodes.push(...activeNodes.splice(0, Math.floor(runtime.random() * activeNodes.length)));
    activeNodes.sort((a, b) => a.monitor.writes.rank - b.monitor.writes.rank);
    for (const attempt of reserve.attempts(activeNodes, demand())) {
      const outcome = await attempt();
      if (outcome === "reserved" || outcome === "too-many") return outcome;
      if (outcome === "settings" && (await followsUpdate(reserve.sequence, reread))) return outcome;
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
  const met =
    reserve.problemFor(outcomes) ??
    problem("no-node", { sequence: reserve.sequence.name, causes: cluster.problems.list() });
  throw new ProblemError(judge(reserve.record(), met).problems[0] ?? met);
}

async function followsUpdate(
  sequence: FollowedSequence,
  reread: ServingContext["reread"],
): Promise<boolean> {
  const { revision } = sequence;
  await reread(sequence.name);
  return sequence.revision > revision;
}
