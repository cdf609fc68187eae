import { type Member, type Membership, memberWithId, newestOf } from "../protocol/membership.js";
import { SCHEMA_VERSION } from "../protocol/node.js";
import {
  explain,
  isInService,
  type Standing,
  standingOf,
  trustedMembership,
} from "../protocol/standing.js";
import { type Contact, describeUnreachable, Peer, reachedOf } from "./sessions.js";

export function refusal(peer: Peer, standing: Standing, offset?: number): Error {
  return new Error(`${peer.address} ${explain(standing, offset)}`);
}

/** Refuses a database that no command may write to. */
export function checkWritable(peer: Peer): void {
  const standing = standingOf(peer.state);
  if (standing === "standby" || standing === "no-fsync") throw refusal(peer, standing);
  if (peer.state.schemaVersion > SCHEMA_VERSION) throw refusal(peer, "new-schema");
}

export function checkOneCluster(peers: readonly Peer[]): void {
  const [first, ...others] = peers.filter((peer) => peer.state.enrollment);
  const clusterOf = (peer?: Peer) => peer?.state.enrollment?.membership.clusterId;
  const foreign = others.find((peer) => clusterOf(peer) !== clusterOf(first));
  if (!first || !foreign) return;
  throw new Error(
    `${foreign.address} belongs to another cluster than ${first.address}. Correct the list of URLs`,
  );
}

/** The newest membership that any of these vouches for. */
export function newestMembership(contacts: readonly Contact[]): Membership {
  const peers = reachedOf(contacts);
  checkOneCluster(peers);
  const newest = newestOf(peers.flatMap((peer) => trustedMembership(peer.state) ?? []));
  if (newest) return newest;
  throw new Error(`no usable node is among the URLs: ${contacts.map(describeContact).join("; ")}`);
}

function describeContact(contact: Contact): string {
  if (!(contact instanceof Peer)) return describeUnreachable(contact);
  const { enrollment } = contact.state;
  const offset = enrollment && memberWithId(enrollment.membership, enrollment.nodeId)?.offset;
  return `${contact.address} ${explain(standingOf(contact.state), offset ?? undefined)}`;
}

/** The database that is this member. A fenced copy counts only if the original is not there. */
export function peerOf(member: Member, contacts: readonly Contact[]): Peer | undefined {
  const claimants = reachedOf(contacts).filter((peer) => peer.nodeId === member.nodeId);
  const [peer, copy] = claimants.filter((peer) => !peer.state.enrollment?.fenced);
  if (copy) throw refusal(copy, "copied");
  return peer ?? claimants[0];
}

/** The databases of these members, in the same order. Throws unless each is in service. */
export function requireMembers(
  members: readonly Member[],
  membership: Membership,
  contacts: readonly Contact[],
): Peer[] {
  return members.map((member) => {
    const { offset } = member;
    const peer = peerOf(member, contacts);
    if (!peer) {
      const others = contacts.filter(
        (contact) => !(contact instanceof Peer) || !contact.state.enrollment,
      );
      throw new Error(
        `the node at offset ${offset} is needed, and no URL reaches it. Give its URL with --db; if ` +
          `it is gone for good, run \`ticketd node recover ${offset}=URL\` or ` +
          `\`ticketd node remove ${offset} --force\`` +
          others.map((contact) => `\n  ${describeContact(contact)}`).join(""),
      );
    }
    checkWritable(peer);
    const standing = standingOf(peer.state, membership);
    if (!isInService(standing)) throw refusal(peer, standing, offset);
    return peer;
  });
}

/** Writes a membership to each in turn. Writing it again does nothing. */
export async function publish(membership: Membership, peers: readonly Peer[]): Promise<void> {
  for (const peer of peers) await peer.write((session) => session.adopt({ membership }));
}

/** Lets databases that are no longer members know it, so that they stop. It is no fault if not. */
export async function dismiss(membership: Membership, contacts: readonly Contact[]): Promise<void> {
  for (const peer of reachedOf(contacts)) {
    if (!trustedMembership(peer.state) || memberWithId(membership, peer.nodeId)) continue;
    await peer.run((session) => session.adopt({ membership })).catch(() => undefined);
  }
}
