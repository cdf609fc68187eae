import { type Member, type Membership, memberWithId, newestOf } from "../protocol/membership.js";
import { SCHEMA_VERSION } from "../protocol/node.js";
import {
  explain,
  hasLiveCopy,
  isInService,
  type Standing,
  standingOf,
  trustedMembership,
} from "../protocol/standing.js";
import { type Contact, describeUnreachable, NodeSession, reachedOf } from "./sessions.js";

export function refusal(node: NodeSession, standing: Standing, offset?: number): Error {
  return new Error(`${node.address} ${explain(standing, offset)}`);
}

/** Refuses a database that no command may write to. */
export function checkWritable(node: NodeSession): void {
  const standing = standingOf(node.state);
  if (standing === "standby" || standing === "no-fsync") throw refusal(node, standing);
  if (node.state.schemaVersion > SCHEMA_VERSION) throw refusal(node, "new-schema");
}

export function checkOneCluster(nodes: readonly NodeSession[]): void {
  const [first, ...others] = nodes.filter((node) => node.state.enrollment);
  const clusterOf = (node?: NodeSession) => node?.state.enrollment?.membership.clusterId;
  const foreign = others.find((node) => clusterOf(node) !== clusterOf(first));
  if (!first || !foreign) return;
  throw new Error(
    `${foreign.address} belongs to another cluster than ${first.address}. Correct the list of URLs`,
  );
}

/** The newest membership that any of these vouches for. */
export function newestMembership(contacts: readonly Contact[]): Membership {
  const nodes = reachedOf(contacts);
  checkOneCluster(nodes);
  const newest = newestOf(nodes.flatMap((node) => trustedMembership(node.state) ?? []));
  if (newest) return newest;
  throw new Error(`no usable node is among the URLs: ${contacts.map(describeContact).join("; ")}`);
}

function describeContact(contact: Contact): string {
  if (!(contact instanceof NodeSession)) return describeUnreachable(contact);
  const { enrollment } = contact.state;
  const offset = enrollment && memberWithId(enrollment.membership, enrollment.nodeId)?.offset;
  return `${contact.address} ${explain(standingOf(contact.state), offset ?? undefined)}`;
}

/** The database that is this member. A fenced copy counts only if the original is not there. */
export function sessionOf(member: Member, contacts: readonly Contact[]): NodeSession | undefined {
  const claimants = reachedOf(contacts).filter((node) => node.nodeId === member.nodeId);
  const node = claimants.find(({ state }) => !state.enrollment?.fenced);
  if (
    node &&
    hasLiveCopy(
      node.state,
      claimants.map(({ state }) => state),
    )
  )
    throw refusal(node, "copied");
  return node ?? claimants[0];
}

/** The databases of these members, in the same order. Throws unless each is in service. */
export function requireMembers(
  members: readonly Member[],
  membership: Membership,
  contacts: readonly Contact[],
): NodeSession[] {
  return members.map((member) => {
    const { offset } = member;
    const node = sessionOf(member, contacts);
    if (!node) {
      const others = contacts.filter(
        (contact) => !(contact instanceof NodeSession) || !contact.state.enrollment,
      );
      throw new Error(
        `the node at offset ${offset} is needed, and no URL reaches it. Give its URL with --db; if ` +
          `it is gone for good, run \`ticketd node recover ${offset}=URL\` or ` +
          `\`ticketd node remove ${offset} --force\`` +
          others.map((contact) => `\n  ${describeContact(contact)}`).join(""),
      );
    }
    checkWritable(node);
    const standing = standingOf(node.state, membership);
    if (!isInService(standing)) throw refusal(node, standing, offset);
    return node;
  });
}

export function checkOffsets(offsets: readonly number[], { step }: Membership): void {
  const beyond = offsets.find((offset) => offset > step);
  if (beyond) throw new Error(`there is no offset ${beyond}: the step is ${step}`);
}

/**
 * The offsets to force out, and the members that stay. A node that never finished joining goes as
 * well: the marks that it was to copy may be among those lost.
 */
export function planForcedRemoval(
  offsets: readonly number[],
  membership: Membership,
  contacts: readonly Contact[],
): { lost: number[]; survivors: NodeSession[] } {
  const staying = membership.members.filter(
    (member) =>
      !offsets.includes(member.offset) &&
      sessionOf(member, contacts)?.state.enrollment?.phase !== "joining",
  );
  return {
    lost: membership.members.filter((m) => !staying.includes(m)).map((m) => m.offset),
    survivors: requireMembers(staying, membership, contacts),
  };
}
