import { isConfirmed } from "../protocol/instance.js";
import { memberWithId } from "../protocol/membership.js";
import type { Refusal, Witnessed, WitnessRequest } from "../protocol/node.js";
import { larger } from "../protocol/records.js";
import type { ActiveNode, Cluster } from "./cluster.js";
import type { NoAnswer, NodeMonitor } from "./node-monitor.js";

type Voided = Refusal<"membership" | "definition" | "stalled" | "restarted">;

type Write = Record<"answer" | "unlessLagging", Promise<Seen | Voided | undefined>>;

/** What the other nodes knew. Only what lies above both may be used. */
export type Seen = Pick<Witnessed, "previous" | "floor">;

/**
 * The second step of a reservation: records its mark on every other database that answers, and
 * returns the highest mark and floor that any of them had. The reserving node may have been rewound,
 * and be giving out a range for the second time.
 *
 * Every URL is asked, whatever the server believes of it: one that seemed down or unfit a moment
 * ago may be the one that remembers. What an unconfirmed node grants is void unless a member takes
 * the write: one that can only be read has not recorded the grants before this one either.
 */
export async function witness(
  cluster: Cluster,
  reserver: ActiveNode,
  reservation: Omit<WitnessRequest, "membership" | "reserverId">,
): Promise<Seen | Voided> {
  const request = {
    ...reservation,
    membership: reserver.membership,
    reserverId: reserver.member.nodeId,
  };
  const { monitor, membership, instance, stops } = reserver;
  const needsWitness = !monitor.state || !isConfirmed(monitor.state);
  const peers = cluster.monitors.filter((peer) => peer !== monitor);
  // A slow peer is spared the write, unless it may be the only witness.
  const writes = peers.map((peer) =>
    peer.silent || peer.writes.rank > (needsWitness ? 1 : 0)
      ? undefined
      : startWrite(peer, request),
  );
  const answers = await Promise.all(
    peers.map((peer, at) => ask(cluster, peer, request, writes[at])),
  );
  let [previous, floor] = [0n, 0n];
  for (const answer of answers) {
    if (!answer) continue;
    if ("refused" in answer) return answer;
    previous = larger(previous, answer.previous);
    floor = larger(floor, answer.floor);
  }
  const isMember = ({ state }: NodeMonitor) => memberWithId(membership, state?.enrollment?.nodeId);
  const isBelieved =
    !needsWitness ||
    (await isRecorded(peers.flatMap((peer, at) => (isMember(peer) && writes[at]) ?? [])));
  // The server itself may have heard of a change from a node that has since gone down.
  if (cluster.membership !== membership) return { refused: "membership" };
  if (cluster.stops.count() !== stops) return { refused: "stalled" };
  const isSame = monitor.state?.instance === instance && cluster.standing(monitor) !== "copied";
  return isBelieved && isSame ? { previous, floor } : { refused: "restarted" };
}

/** Resolves as soon as one of these writes has been taken, or all have failed. */
function isRecorded(writes: readonly Write[]): Promise<boolean> {
  return new Promise((resolve) => {
    const each = writes.map(async ({ answer }) => {
      if ("previous" in ((await answer) ?? {})) resolve(true);
    });
    void Promise.all(each).then(() => resolve(false));
  });
}

/** A peer that cannot take the write in good time is read instead, and is levelled later. */
async function ask(
  cluster: Cluster,
  peer: NodeMonitor,
  request: WitnessRequest,
  write: Write | undefined,
): Promise<Seen | Voided | undefined> {
  const prompt = await write?.unlessLagging;
  if (prompt) return prompt;

  const read = await readMark(peer, request);
  // Our own write may have landed just before the read, and only its answer tells. Without one, an
  // equal mark counts like any other: a rewound node grants the very same range again.
  const mayBeOurs = read && "previous" in read && read.previous === request.mark;
  const late = mayBeOurs ? await write?.answer : undefined;
  if (late) return late;
  cluster.noteMissed(peer, request.definition.name);
  return read;
}

function startWrite(peer: NodeMonitor, request: WitnessRequest): Write {
  let onLag: (nothing: undefined) => void;
  const lagging = new Promise<undefined>((resolve) => (onLag = resolve));
  const answer = peer
    .write(
      (node) => node.witness(request),
      () => onLag(undefined),
    )
    .then(binding);
  return { answer, unlessLagging: Promise.race([answer, lagging]) };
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
