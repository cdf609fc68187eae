import { type Membership, offsetsBeside } from "../protocol/membership.js";
import type { Standing } from "../protocol/standing.js";
import { membershipToRecover, vouchedMembership } from "../standing/memberships.js";
import { standingOf } from "../standing/standing.js";
import { type Contact, NodeSession, type Unreachable } from "./sessions.js";
import { Survey } from "./survey.js";

type Entry = { readonly offset: number | undefined } & (
  | { readonly contact: Unreachable; readonly standing: "unreachable" }
  | { readonly contact: NodeSession; readonly standing: Standing | "duplicate" }
);

/** What each database is, judged by the first one's cluster. Unlike a survey, it refuses nothing. */
export function takeInventory(contacts: readonly Contact[]): {
  membership: Membership | undefined;
  entries: Entry[];
} {
  const { nodes, states, silent } = new Survey(contacts);
  const first =
    nodes.find(({ state }) => vouchedMembership(state)) ?? nodes.find(({ held }) => held);
  const ours = nodes.filter(({ held }) => held?.clusterId === first?.held?.clusterId);
  // What `recover` would go by: with every node fenced, that is still the best account there is.
  const membership = membershipToRecover(ours.map(({ state }) => state));
  // One URL that does not answer, and one offset that none holds, are taken to be each other's.
  const seen = nodes.map((node) => node.offsetIn(membership));
  const unseen = membership ? offsetsBeside(membership, seen) : [];
  const guess = unseen.length === 1 && silent.length === 1 ? unseen[0] : undefined;
  const entries = contacts.map((contact, index): Entry => {
    if (!(contact instanceof NodeSession))
      return { contact, standing: "unreachable", offset: guess };
    const offset = contact.offsetIn(membership);
    if (contacts.indexOf(contact) < index) return { contact, standing: "duplicate", offset };
    return { contact, standing: standingOf(contact.state, membership, states), offset };
  });
  return { membership, entries };
}
