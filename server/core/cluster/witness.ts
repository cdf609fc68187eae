import type { Refusal, WitnessRequest } from "../protocol/node.js";
import { larger } from "../protocol/records.js";
import type { ActiveNode, Cluster } from "./cluster.js";
import type { NodeMonitor } from "./node-monitor.js";

type Voided = Refusal<"membership" | "definition" | "stalled">;

/**
 * The second step of a reservation: records its mark on every other database that answers. Returns
 * the highest mark that any of them had for the slot. Only what lies above that may be used, since
 * the reserving node may have been rewound and be giving out a range for the second time.
 *
 * Every URL is asked, whatever the server believes of it: one that seemed down or unfit a moment
 * ago may be the one that remembers.
 */
export async function witness(
  cluster: Cluster,
  active: ActiveNode,
  reservation: Pick<WitnessRequest, "definition" | "slot" | "mark" | "ceiling">,
): Promise<{ previous: bigint } | Voided> {
  const request = {
    ...reservation,
    membership: active.membership,
    reserverId: active.member.nodeId,
  };
  const peers = cluster.monitors.filter((monitor) => monitor !== active.monitor);
  let previous = 0n;
  for (const answer of await Promise.all(peers.map((monitor) => ask(monitor, request)))) {
    if ("refused" in answer) return answer;
    previous = larger(previous, answer.previous);
  }
  // The server itself may have heard of a change from a node that has since gone down.
  return cluster.membership === active.membership ? { previous } : { refused: "membership" };
}

async function ask(
  monitor: NodeMonitor,
  request: WitnessRequest,
): Promise<{ previous: bigint } | Voided> {
  // A first failure may be only a pooled connection that died unnoticed.
  for (let attempt = 0; attempt < 2 && !monitor.silent; attempt++) {
    const answer = await monitor.call((node) => node.witness(request));
    if (!("refused" in answer)) return answer;
    const { refused } = answer;
    if (refused === "membership" || refused === "definition" || refused === "stalled") {
      return { refused };
    }
    if (refused !== "no-answer") break;
  }
  monitor.owed.add(request);
  return { previous: 0n };
}
