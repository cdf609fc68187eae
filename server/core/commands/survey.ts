import { type Member, memberAt, type Membership, newestOf } from "../protocol/membership.js";
import { describeNodeProblem, fencedProblems, type NodeProblem } from "../protocol/node-problem.js";
import { type NodeState, SCHEMA_VERSION } from "../protocol/node.js";
import type { Database } from "../protocol/session.js";
import { sleep } from "../runtime.js";
import { knowsCopy, sidesOf } from "../standing/copies.js";
import { membershipToRecover, vouchedMembership } from "../standing/memberships.js";
import { isBelieved } from "../standing/rewinds.js";
import { standingOf } from "../standing/standing.js";
import type { CommandContext } from "./context.js";
import {
  type Contact,
  describeUnreachable,
  NodeSession,
  type Unreachable,
  withContacts,
} from "./sessions.js";

const LOCK_WAIT_MS = 30_000;
const LOCK_POLL_MS = 100;

export const NO_BACKUP =
  "Name the surviving nodes with --db, or restore a backup into one. With neither, run " +
  "`ticketd init` on empty databases and create each sequence anew, above the highest ID in use";

/** The databases that a command was given, and what it checks of them before its first write. */
export class Survey {
  /** Those that answer, each once. */
  readonly nodes: readonly NodeSession[];
  readonly silent: readonly Unreachable[];

  constructor(readonly contacts: readonly Contact[]) {
    this.nodes = [...new Set(contacts.filter((contact) => contact instanceof NodeSession))];
    this.silent = contacts.filter((contact) => "failure" in contact);
  }

  get states(): NodeState[] {
    return this.nodes.map(({ state }) => state);
  }

  /** Why each database that does not answer does not. Empty if all do. */
  get whySilent(): string {
    return this.silent.map(describeUnreachable).join("; ");
  }

  /** The newest membership that any of these vouches for. */
  newestMembership(): Membership {
    this.#checkOneCluster();
    const newest = newestOf(this.states.flatMap((state) => vouchedMembership(state) ?? []));
    if (newest) return newest;
    const fenced = this.nodes.filter(({ state }) => standingOf(state) === "fenced");
    const reasons = [
      ...fencedAmong(fenced, membershipToRecover(this.states)).map(describeNodeProblem),
      ...this.contacts.filter((one) => !fenced.some((node) => node === one)).map(describeContact),
    ];
    throw new Error(`no usable node is among the URLs: ${reasons.join("; ")}`);
  }

  /** For the commands that cure a fence: if no unfenced member answers, a fenced one's counts. */
  membershipToRecover(): Membership {
    this.#checkOneCluster();
    const membership = membershipToRecover(this.states);
    if (membership) return membership;
    // A database that is only down must not be taken for one that is lost.
    throw new Error(
      this.whySilent
        ? `no database that answers knows the cluster: ${this.whySilent}. Check the URLs, and that Postgres is running`
        : `none of these databases knows the cluster. ${NO_BACKUP}`,
    );
  }

  #checkOneCluster(): void {
    const [first, ...others] = this.nodes.filter(({ held }) => held);
    const foreign = others.find(({ held }) => held?.clusterId !== first?.held?.clusterId);
    if (!first || !foreign) return;
    throw new Error(
      `${foreign.address} belongs to another cluster than ${first.address}. Correct the list of URLs`,
    );
  }

  /** The database that is this member. A fenced copy counts only if the original is not there. */
  holderOf(member: Member): NodeSession | undefined {
    const claimants = this.nodes.filter((node) => node.nodeId === member.nodeId);
    const [node, copy] = claimants.filter(({ fenced }) => !fenced);
    if (copy) throw copy.refusal("copied");
    return node ?? claimants[0];
  }

  /** Every member that answers, fenced or not. */
  holders({ members }: Membership): NodeSession[] {
    return members.flatMap((member) => this.holderOf(member) ?? []);
  }

  /** As `holderOf`, but it must answer. */
  reach(member: Member): NodeSession {
    const node = this.holderOf(member);
    if (node) return node;
    const { offset } = member;
    const others = this.contacts.filter((one) => !(one instanceof NodeSession && one.held));
    throw new Error(
      `the node at offset ${offset} is needed, and no URL reaches it. Give its URL with --db; if ` +
        `it is gone for good, run \`ticketd node recover ${offset}=URL\` or ` +
        `\`ticketd node remove ${offset} --force\`` +
        others.map((contact) => `\n  ${describeContact(contact)}`).join(""),
    );
  }

  /** The databases of these members, in the same order. Throws unless each is in service. */
  inService(membership: Membership, members = membership.members): NodeSession[] {
    return members.map((member) => {
      const node = this.reach(member);
      node.checkWritable();
      const standing = standingOf(node.state, membership);
      if (standing === "fenced") {
        const fenced = this.holders(membership).filter((other) => other.fenced);
        throw new Error(fencedAmong(fenced, membership).map(describeNodeProblem).join());
      }
      if (sidesOf(node.state, this.nodes).doubtedBy.length > 0)
        throw node.refusal("copied", member.offset);
      if (standing === "active" || standing === "leaving") return node;
      throw node.refusal(standing, member.offset);
    });
  }

  /** The database at an offset, fenced or not, with this release's schema. */
  at(offset: number, membership: Membership): Member & { node: NodeSession } {
    checkOffsets([offset], membership);
    const member = memberAt(membership, offset);
    if (!member) {
      throw new Error(
        `offset ${offset} is vacant: its node is no longer a member. Run \`ticketd node recover ${offset}=URL\``,
      );
    }
    const node = this.reach(member);
    if (node.state.schemaVersion < SCHEMA_VERSION) throw node.refusal("old-schema");
    return { ...member, node };
  }

  /** A fenced database does not list the nodes that came after it, and one of those may be alive. */
  checkAllAnswered(): void {
    const [silent] = this.silent;
    if (!silent) return;
    throw new Error(
      `${describeUnreachable(silent)}, and it may be the only surviving node. Bring it back; ` +
        "if it is gone for good, take it off the --db list",
    );
  }
}

/**
 * Surveys the databases while it holds the command lock on each, and refuses two copies of a cluster.
 * A new database has no offset yet, so the order that keeps two commands from deadlocking is the instances'.
 */
export function withLocks<T>(
  databases: readonly Database[],
  { runtime, say }: CommandContext,
  work: (survey: Survey) => Promise<T>,
): Promise<T> {
  return withContacts(databases, async (contacts) => {
    const survey = new Survey(contacts);
    const nodes = survey.nodes.toSorted((a, b) => (a.state.instance < b.state.instance ? -1 : 1));
    for (const node of nodes) {
      for (let polls = 0; !(await node.run((session) => session.tryLock())); polls++) {
        if (polls === 10)
          say(`Waiting for another ticketd command to finish on ${await whereHeld(node)}.`);
        if (polls * LOCK_POLL_MS >= LOCK_WAIT_MS) {
          throw new Error(
            `another ticketd command holds the lock on ${await whereHeld(node)}. ` +
              "Let it finish or end it, then run this one again",
          );
        }
        await sleep(runtime, LOCK_POLL_MS);
      }
    }
    for (const node of nodes) await node.reread();
    const copy = nodes.find(({ state }) => nodes.some((peer) => knowsCopy(peer.state, state)));
    if (copy) throw copy.refusal("copied");
    return work(survey);
  });
}

async function whereHeld(node: NodeSession): Promise<string> {
  const holder = await node.run((session) => session.lockHolder());
  return holder ? `${node.address} (${holder})` : node.address;
}

export function checkOffsets(offsets: readonly number[], { step }: Membership): void {
  const beyond = offsets.find((offset) => offset > step);
  if (beyond) throw new Error(`there is no offset ${beyond}: the step is ${step}`);
}

/** Those that have restarted, and have no other among these to be their witness. */
export function doubtedAmong(nodes: readonly NodeSession[], witnesses = nodes): NodeSession[] {
  const states = witnesses.map(({ state }) => state);
  return nodes.filter(({ state }) => !isBelieved(state, states));
}

export function fencedAmong(nodes: readonly NodeSession[], membership?: Membership): NodeProblem[] {
  return fencedProblems(
    nodes.map((node) => ({
      address: node.address,
      offset: node.offsetIn(membership),
      forgot: node.state.enrollment?.forgot,
    })),
  );
}

function describeContact(contact: Contact): string {
  if (!(contact instanceof NodeSession)) return describeUnreachable(contact);
  const standing = standingOf(contact.state);
  return standing === "active" ? `${contact.address} is active` : contact.refusal(standing).message;
}
