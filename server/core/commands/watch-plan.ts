import { isConfirmed } from "../protocol/instance.js";
import { memberAt } from "../protocol/membership.js";
import { doubtOf } from "../standing/copies.js";
import { standingOf } from "../standing/standing.js";
import { refusal, sessionOf } from "./preconditions.js";
import { describeSilent, membershipToStartFrom } from "./recovery-plan.js";
import { type Contact, type NodeSession, reachedOf, statesOf } from "./sessions.js";

/** A node that keeps failing over would otherwise use up the range, a headroom at a time. */
export const MIN_RECOVERY_GAP_MS = 10 * 60_000;

export type Verdict =
  | { readonly act: "none" }
  /** `begun`: a watcher has begun this recovery already. */
  | {
      readonly act: "recover";
      readonly offset: number;
      readonly node: NodeSession;
      readonly begun: boolean;
    }
  /** `command` lacks only the flags that name the databases. */
  | { readonly act: "report"; readonly problem: string; readonly command?: string };

/** Throws if these databases may be of two copies of the cluster, which a watcher must not touch. */
export function checkNoDoubt(contacts: readonly Contact[]): void {
  for (const node of reachedOf(contacts)) {
    const doubt = doubtOf(node.state, statesOf(contacts));
    if (doubt) throw refusal(node, doubt);
  }
}

/** What a watcher is to do about these databases. It acts only where a person would do the same. */
export function judge(contacts: readonly Contact[]): Verdict {
  const nodes = reachedOf(contacts);
  const membership = membershipToStartFrom(contacts);
  const sessions = new Map(
    membership.members.map((member) => [member.offset, sessionOf(member, contacts)]),
  );
  const isWell = (node: NodeSession | undefined) =>
    node !== undefined && standingOf(node.state, membership) === "active" && !node.state.readOnly;

  const unfinished = (membership.recovering ?? []).flatMap(({ offset, nodeIds, watched }) => {
    const node = nodes.find(({ nodeId = "" }) => nodeIds.includes(nodeId));
    const holder = memberAt(membership, offset);
    const open = holder ? holder.nodeId === node?.nodeId && node.phase === "joining" : true;
    return watched && open && node ? [{ offset, node, begun: true }] : [];
  });
  const fenced = [...sessions].flatMap(([offset, node]) =>
    node &&
    standingOf(node.state, membership) === "fenced" &&
    !unfinished.some((other) => other.node === node)
      ? [{ offset, node, begun: false }]
      : [],
  );
  const [candidate, ...more] = [...unfinished, ...fenced];
  if (!candidate) {
    // A wrong URL would otherwise show only on the day of a failover.
    const [unseen] = [...sessions].find(([, node]) => !node) ?? [];
    if (!unseen) return { act: "none" };
    const why = describeSilent(contacts) || "add its URL to --db or --db-file";
    return {
      act: "report",
      problem: `no URL reaches the node at offset ${unseen}, and no node is recovered until one does: ${why}`,
    };
  }

  const { offset, node, begun } = candidate;
  const offsets = [candidate, ...more].map((other) => other.offset).sort((a, b) => a - b);
  const report = (problem: string): Verdict => ({
    act: "report",
    problem,
    command: `ticketd node recover ${offsets.join(" ")}`,
  });
  if (more.length > 0)
    return report(`the nodes at offsets ${offsets.join(", ")} all need recovering`);
  const subject = `the node at offset ${offset} needs recovering`;
  const others = [...sessions].filter(([at]) => at !== offset);
  if (others.length === 0)
    return report(`${subject}, and no other node can vouch for its ceilings`);
  const [unwell] = others.find(([, other]) => !isWell(other)) ?? [];
  if (unwell)
    return report(
      `${subject}, but the node at offset ${unwell} is not active. Bring that one back first`,
    );
  const [unconfirmed] = others.find(([, other]) => other && !isConfirmed(other.state)) ?? [];
  if (unconfirmed)
    return report(
      `${subject}, but the node at offset ${unconfirmed} has restarted, and no server has confirmed it yet`,
    );
  if (nodes.some((other) => other !== node && other.nodeId === node.nodeId)) {
    return {
      act: "report",
      problem: `${subject}, and several databases claim to be it`,
      command: `ticketd node recover ${offset}=URL`,
    };
  }
  if (begun) return { act: "recover", ...candidate };
  if (node.phase !== "active")
    return report(`${subject}, and a person's command on it was cut short`);
  const lastMs = membership.watchedAtMs?.[offset] ?? -Infinity;
  if (node.state.clockMs - lastMs >= MIN_RECOVERY_GAP_MS) return { act: "recover", ...candidate };
  return report(
    `${subject} again, and a watcher will not begin that before ${new Date(lastMs + MIN_RECOVERY_GAP_MS).toISOString()}`,
  );
}
