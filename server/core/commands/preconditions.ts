// What a command checks before its first write.
import assert from "node:assert/strict";
import {
  describeNodeProblem,
  fencedProblems,
  type NodeProblem,
  problemOf,
  READ_ONLY,
} from "../protocol/node-problem.js";
import {
  type Member,
  memberAt,
  type Membership,
  newestOf,
  offsetFor,
} from "../protocol/membership.js";
import { SCHEMA_VERSION } from "../protocol/node.js";
import type { Standing } from "../protocol/standing.js";
import { sidesOf } from "../standing/copies.js";
import { membershipToRecover, vouchedMembership } from "../standing/memberships.js";
import { standingOf } from "../standing/standing.js";
import { type Contact, describeUnreachable, NodeSession, reachedOf, statesOf } from "./sessions.js";

const MIN_POSTGRES = 13;

/** Without `offset`, the node is taken at its own word. */
export function standingProblem(
  { address, state, beside }: NodeSession,
  standing: Exclude<Standing, "active">,
  offset?: number,
): NodeProblem {
  const { enrollment } = state;
  offset ??= enrollment ? offsetFor(enrollment.membership, enrollment.nodeId) : undefined;
  if (standing === "copied") return { code: standing, address, offset, ...sidesOf(state, beside) };
  return problemOf(standing, { address, offset, forgot: enrollment?.forgot });
}

export function refusal(...about: Parameters<typeof standingProblem>): Error {
  return new Error(describeNodeProblem(standingProblem(...about)));
}

/** Refuses a database that no command may write to. */
export function checkWritable(node: NodeSession): void {
  const { standby, readOnly, schemaVersion } = node.state;
  if (standby) throw refusal(node, "standby");
  if (schemaVersion > SCHEMA_VERSION) throw refusal(node, "new-schema");
  if (readOnly)
    throw new Error(
      describeNodeProblem({ code: "unwritable", address: node.address, why: READ_ONLY }),
    );
}

/** Refuses a database that could lose commits unseen, unless the operator vouches for it. */
export async function checkDurable(node: NodeSession, trusted = false): Promise<void> {
  const { postgresVersion = MIN_POSTGRES } = node.state;
  if (postgresVersion < MIN_POSTGRES) {
    throw new Error(
      `${node.address} runs Postgres ${postgresVersion}, and ticketd needs ${MIN_POSTGRES} or later. Upgrade it, or name another database`,
    );
  }
  checkWritable(node);
  if (trusted) return;
  if (!node.state.fsync) throw refusal(node, "no-fsync");
  if (!(await node.run((session) => session.canReadTimeline()))) throw refusal(node, "no-timeline");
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
  const newest = newestOf(nodes.flatMap((node) => vouchedMembership(node.state) ?? []));
  if (newest) return newest;
  const fenced = nodes.filter(({ state }) => standingOf(state) === "fenced");
  const reasons = [
    ...fencedAmong(fenced, membershipToRecover(statesOf(nodes))).map(describeNodeProblem),
    ...contacts.filter((contact) => !fenced.includes(contact as NodeSession)).map(describeContact),
  ];
  throw new Error(`no usable node is among the URLs: ${reasons.join("; ")}`);
}

export function fencedAmong(
  nodes: readonly NodeSession[],
  membership: Membership | undefined,
): NodeProblem[] {
  return fencedProblems(
    nodes.map(({ address, nodeId, state }) => ({
      address,
      offset: membership && offsetFor(membership, nodeId),
      forgot: state.enrollment?.forgot,
    })),
  );
}

function describeContact(contact: Contact): string {
  if (!(contact instanceof NodeSession)) return describeUnreachable(contact);
  const standing = standingOf(contact.state);
  return standing === "active"
    ? `${contact.address} is active`
    : refusal(contact, standing).message;
}

/** The database that is this member. A fenced copy counts only if the original is not there. */
export function sessionOf(member: Member, contacts: readonly Contact[]): NodeSession | undefined {
  const claimants = reachedOf(contacts).filter((node) => node.nodeId === member.nodeId);
  const [node, copy] = claimants.filter(({ fenced }) => !fenced);
  if (copy) throw refusal(copy, "copied");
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
    if (standing === "fenced") {
      const all = membership.members.flatMap((other) => sessionOf(other, contacts) ?? []);
      const fenced = all.filter((other) => other.fenced);
      throw new Error(fencedAmong(fenced, membership).map(describeNodeProblem).join());
    }
    if (sidesOf(node.state, node.beside).doubtedBy.length > 0)
      throw refusal(node, "copied", offset);
    if (standing !== "active" && standing !== "leaving") throw refusal(node, standing, offset);
    return node;
  });
}

export function checkOffsets(offsets: readonly number[], { step }: Membership): void {
  const beyond = offsets.find((offset) => offset > step);
  if (beyond) throw new Error(`there is no offset ${beyond}: the step is ${step}`);
}

/** The database at an offset, fenced or not, with this release's schema. */
export function requireHolder(
  offset: number,
  membership: Membership,
  contacts: readonly Contact[],
): Member & { node: NodeSession } {
  checkOffsets([offset], membership);
  const member = memberAt(membership, offset);
  if (!member) {
    throw new Error(
      `offset ${offset} is vacant: its node is no longer a member. Run \`ticketd node recover ${offset}=URL\``,
    );
  }
  const node = sessionOf(member, contacts) ?? requireMembers([member], membership, contacts)[0];
  assert(node, "a member that no URL reaches has been refused");
  if (node.state.schemaVersion < SCHEMA_VERSION) throw refusal(node, "old-schema");
  return { ...member, node };
}

/** A fenced database does not list the nodes that came after it, and one of those may be alive. */
export function checkAllAnswered(contacts: readonly Contact[]): void {
  const silent = contacts.find((contact) => "failure" in contact);
  if (silent) {
    throw new Error(
      `${describeUnreachable(silent)}, and it may be the only surviving node. Bring it back; ` +
        "if it is gone for good, take it off the --db list",
    );
  }
}
