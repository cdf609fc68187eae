import { type Membership, offsetFor, offsetsBeside } from "../protocol/membership.js";
import type { NodeState } from "../protocol/node.js";
import type { Standing } from "../protocol/standing.js";
import { membershipToRecover, vouchedMembership } from "../standing/memberships.js";
import { standingOf } from "../standing/standing.js";
import { type Contact, NodeSession, statesOf } from "./sessions.js";

export interface Entry {
  readonly contact: Contact;
  readonly standing: Standing | "unreachable" | "duplicate";
  readonly offset: number | undefined;
}

/** What each database is, judged by the first one's cluster. Unlike a survey, it refuses nothing. */
export function takeInventory(contacts: readonly Contact[]): {
  membership: Membership | undefined;
  entries: Entry[];
} {
  const clusterOf = (state: NodeState) => state.enrollment?.membership.clusterId;
  const states = statesOf(contacts);
  const first = states.find(vouchedMembership) ?? states.find(clusterOf);
  // What `recover` would go by: with every node fenced, that is still the best account there is.
  const membership =
    first && membershipToRecover(states.filter((state) => clusterOf(state) === clusterOf(first)));
  const entries = contacts.map((contact, index): Entry => {
    if (!(contact instanceof NodeSession))
      return { contact, standing: "unreachable", offset: undefined };
    const offset = membership && offsetFor(membership, contact.nodeId);
    if (contacts.indexOf(contact) < index) return { contact, standing: "duplicate", offset };
    return { contact, standing: standingOf(contact.state, membership, states), offset };
  });
  // One URL that does not answer, and one offset that none holds, are taken to be each other's.
  const held = entries.map(({ offset }) => offset);
  const unseen = membership ? offsetsBeside(membership, held) : [];
  const silent = entries.filter(({ standing }) => standing === "unreachable");
  const offset = unseen.length === 1 && silent.length === 1 ? unseen[0] : undefined;
  return {
    membership,
    entries: entries.map((entry) => (silent.includes(entry) ? { ...entry, offset } : entry)),
  };
}
