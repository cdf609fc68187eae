import type { Refusal, Witnessed, WitnessRequest } from "../protocol/node.js";
import { larger } from "../protocol/records.js";
import { isBelieved } from "../standing/rewinds.js";
import type { ActiveNode, Cluster } from "./cluster.js";
import type { NoAnswer, NodeMonitor } from "./node-monitor.js";

type Voided = Refusal<"membership" | "definition" | "stalled" | "restarted">;

/** What the other nodes knew. Only what lies above both may be used. */
export type Seen = Pick<Witnessed, "previous" | "floor">;

/**
 * The second step of a reservation: records its mark on every other database that answers, and
 * returns the highest mark and floor that any of them had. The reserving node may have been rewound,
 * and be giving out a range for the second time.
 *
 * Every URL is asked, whatever the server believes of it: one that seemed down or unfit a moment
 * ago may be the one that remembers. What an unconfirmed node grants is void unless a witness answers.
 */
export async function witness(
  cluster: Cluster,
  reserver: ActiveNode,
  reservation: Omit<WitnessRequest, "membership" | "reserverId">,
): Promise<Seen | Voided> {
  const { monitor, member, membership, instance, stops } = reserver;
  const request = { ...reservation, membership, reserverId: member.nodeId };
  const peers = cluster.monitors.filter((peer) => peer !== monitor);
  const answers = await Promise.all(peers.map((peer) => ask(cluster, peer, request)));
  let [previous, floor] = [0n, 0n];
  for (const answer of answers) {
    if (!answer) continue;
    if ("refused" in answer) return answer;
    previous = larger(previous, answer.previous);
    floor = larger(floor, answer.floor);
  }
  // The server itself may have heard of a change from a node that has since gone down.
  if (cluster.membership !== membership) return { refused: "membership" };
  if (cluster.stops.count() !== stops) return { refused: "stalled" };
  const witnesses = cluster.standings.witnesses(peers.filter((_, at) => answers[at]));
  const { state } = monitor;
  const isSame = state?.instance === instance && cluster.standing(monitor) !== "copied";
  return isSame && isBelieved(state, witnesses) ? { previous, floor } : { refused: "restarted" };
}

/** A peer that cannot take the write in good time is read instead, and is levelled later. */
async function ask(
  cluster: Cluster,
  peer: NodeMonitor,
  request: WitnessRequest,
): Promise<Seen | Voided | undefined> {
  let write: Promise<Seen | Voided | undefined> | undefined;
  const prompt = await new Promise<Seen | Voided | undefined>((resolve) => {
    const goOn = () => resolve(undefined);
    if (peer.silent || peer.writes.rank > 0) goOn();
    else write = peer.write((node) => node.witness(request), goOn).then(binding);
    void write?.then(resolve);
  });
  if (prompt) return prompt;

  const read = await readMark(peer, request);
  // Our own write may have landed just before the read, and only its answer tells. Without one, an
  // equal mark counts like any other: a rewound node grants the very same range again.
  const mayBeOurs = read && "previous" in read && read.previous === request.mark;
  const late = mayBeOurs ? await write : undefined;
  if (late) return late;
  cluster.noteMissed(peer, request.definition.name);
  return read;
}

/** What one peer knows of a slot, without a write. Nothing, if it is silent or has no say. */
async function readMark(
  peer: NodeMonitor,
  request: WitnessRequest,
): Promise<Seen | Voided | undefined> {
  // A first failure may be only a pooled connection that died unnoticed.
  for (let attempt = 0; attempt < 2 && !peer.silent; attempt++) {
    const answer = await peer.read((node) => node.readWitness(request));
    if (!("refused" in answer) || answer.refused !== "no-answer") return binding(answer);
  }
  return undefined;
}

/** The answer, if it is one to obey. */
function binding(answer: Witnessed | Refusal | NoAnswer): Seen | Voided | undefined {
  if (!("refused" in answer)) return answer;
  const { refused } = answer;
  return refused === "membership" || refused === "definition" || refused === "stalled"
    ? { refused }
    : undefined;
}
