import { DEFAULT_SEQUENCE } from "../../../client/common/limits.js";
import { defineSnowflake } from "../protocol/definition.js";
import { MAX_STEP, type Membership, memberWithId } from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { blankRecord, combineAll } from "../protocol/records.js";
import { standingOf } from "../protocol/standing.js";
import { enroll } from "./join.js";
import { type CommandContext, mustReach, type Peer, withLockedContacts } from "./sessions.js";
import {
  checkWritable,
  newestMembership,
  peerOf,
  publish,
  refusal,
  requireMembers,
} from "./preconditions.js";
import { raiseCeilings } from "./transfer.js";

/**
 * Makes a cluster of empty databases, or finishes or confirms one. All are enrolled before any is
 * activated, so an empty database beside an active node is never an `init` that was cut short.
 */
export function initCluster(
  databases: readonly Database[],
  step: number | undefined,
  context: CommandContext,
): Promise<void> {
  return withLockedContacts(databases, context, async (contacts) => {
    const peers = contacts.map(mustReach);
    for (const [index, peer] of peers.entries()) {
      checkWritable(peer);
      if (peers.indexOf(peer) === index) continue;
      throw new Error(
        `URLs ${peers.indexOf(peer) + 1} and ${index + 1} reach the same database, ` +
          `${peer.address}. Each node needs a database of its own`,
      );
    }
    const isNew = peers.every(({ state }) => !state.enrollment || isFounding(state.enrollment));
    if (isNew) await found(peers, step ?? peers.length, context);

    const membership = newestMembership(peers);
    if (step !== undefined && step !== membership.step && membership.version === 1) {
      throw new Error(
        `the cluster's step is ${membership.step}, and init does not change it. Leave out --step`,
      );
    }
    const members = await finish(membership, peers, context);
    context.say(
      `${isNew ? "Created" : "Found"} cluster ${membership.clusterId} with step ${membership.step}:`,
    );
    for (const [index, { offset }] of membership.members.entries()) {
      context.say(`  offset ${offset}: ${members[index]?.address ?? ""}`);
    }
    context.say("Next: run `ticketd serve` with the same --db list.");
  });
}

function isFounding(node: { phase: string; nodeId: string; membership: Membership }): boolean {
  return (
    node.phase === "joining" && memberWithId(node.membership, node.nodeId)?.joinedVersion === 1
  );
}

async function found(peers: Peer[], step: number, { runtime }: CommandContext): Promise<void> {
  if (step < peers.length || step > MAX_STEP) {
    throw new Error(`--step must be from ${peers.length}, the number of nodes, to ${MAX_STEP}`);
  }
  const members = peers.map((_, index) => ({
    offset: index + 1,
    nodeId: runtime.uuid(),
    joinedVersion: 1,
    replacesLost: false,
    closedAtMs: 0,
  }));
  const clusterId = runtime.uuid();
  const membership = { clusterId, version: 1, step, members, lost: [], lastClosedAtMs: 0 };
  for (const { offset, nodeId } of members) {
    const peer = peers[offset - 1];
    if (peer) await enroll(peer, membership, nodeId);
  }
}

/** Activates the founders and creates the default sequence, as far as that is still to do. */
async function finish(
  membership: Membership,
  peers: Peer[],
  context: CommandContext,
): Promise<Peer[]> {
  for (const peer of peers) {
    const standing = standingOf(peer.state, membership);
    if (standing === "removed") throw refusal(peer, standing);
    if (standing !== "empty") continue;
    const vacancy = membership.members.find((member) => !peerOf(member, peers));
    throw new Error(
      `${peer.address} is empty, but the other databases are a cluster already. ` +
        (vacancy
          ? `In the place of the node at offset ${vacancy.offset} it would give out old IDs again: ` +
            `run \`ticketd node recover ${vacancy.offset}=URL\` instead`
          : "To grow the cluster, run `ticketd node add URL`"),
    );
  }
  for (const peer of peers) {
    const { enrollment } = peer.state;
    if (enrollment?.fenced) continue;
    if (standingOf(peer.state) === "old-schema") await peer.run((session) => session.migrate());
    if (enrollment && isFounding(enrollment) && membership.version === 1) {
      await peer.write((session) => session.setPhase({ membership, phase: "active" }));
    }
    await peer.reread();
  }
  const members = requireMembers(membership.members, membership, peers);
  await publish(membership, members);

  const query = { names: [DEFAULT_SEQUENCE] };
  const held = await Promise.all(members.map((p) => p.run((s) => s.readSequences(query))));
  if (held.every(([record]) => record?.serving)) return members;
  const record =
    combineAll(held.flat()).get(DEFAULT_SEQUENCE) ??
    blankRecord(defineSnowflake(DEFAULT_SEQUENCE, {}, context.runtime.wallMs()));
  await raiseCeilings([record], members, membership);
  return members;
}
