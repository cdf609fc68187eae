import { type Membership, memberWithId, newestOf } from "../protocol/membership.js";
import { type Standing, standingOf, trustedMembership } from "../protocol/standing.js";
import { type Contact, NodeSession, reachedOf } from "./sessions.js";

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
  const nodes = reachedOf(contacts);
  const trusted = nodes.flatMap((node) => trustedMembership(node.state) ?? []);
  const held =
    trusted.length > 0 ? trusted : nodes.flatMap((p) => p.state.enrollment?.membership ?? []);
  const membership = newestOf(held.filter(({ clusterId }) => clusterId === held[0]?.clusterId));
  const entries = contacts.map((contact, index): Entry => {
    if (!(contact instanceof NodeSession))
      return { contact, standing: "unreachable", offset: undefined };
    const offset = membership && memberWithId(membership, contact.nodeId)?.offset;
    if (contacts.indexOf(contact) < index) return { contact, standing: "duplicate", offset };
    const states = nodes.map(({ state }) => state);
    return { contact, standing: standingOf(contact.state, membership, states), offset };
  });
  return { membership, entries };
}
