import { DEFAULT_SEQUENCE } from "../../../client/common/limits.js";
import { MAX_STEP, type Membership, memberWithId } from "../protocol/membership.js";
import { SCHEMA_VERSION } from "../protocol/node.js";
import { blankRecord, combineAll } from "../protocol/records.js";
import type { Database } from "../protocol/session.js";
import { standingOf } from "../standing/standing.js";
import { defineSnowflake } from "../strategies/snowflake/definition.js";
import type { CommandContext } from "./context.js";
import { enroll } from "./join.js";
import { withLockedContacts } from "./locks.js";
import { isFirstUpgrade, migrateNode } from "./migrate.js";
import {
  checkDurable,
  newestMembership,
  refusal,
  requireMembers,
  sessionOf,
} from "./preconditions.js";
import { publish } from "./publish.js";
import { mustReach, type NodeSession } from "./sessions.js";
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
    const nodes = contacts.map(mustReach);
    const isNew = nodes.every(({ state }) => !state.enrollment || isFounding(state.enrollment));
    for (const [index, node] of nodes.entries()) {
      await checkDurable(
        node,
        context.trustStorage === true || (!isNew && node.state.enrollment?.trusted),
      );
      if (nodes.indexOf(node) === index) continue;
      throw new Error(
        `URLs ${nodes.indexOf(node) + 1} and ${index + 1} reach the same database, ` +
          `${node.address}. Each node needs a database of its own`,
      );
    }
    if (isNew) await found(nodes, step ?? nodes.length, context);

    const membership = newestMembership(nodes);
    if (step !== undefined && step !== membership.step && membership.version === 1) {
      throw new Error(
        `the cluster's step is ${membership.step}, and init does not change it. Leave out --step`,
      );
    }
    const members = await finish(membership, nodes, context);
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

async function found(
  nodes: NodeSession[],
  step: number,
  { runtime, trustStorage: trusted = false }: CommandContext,
): Promise<void> {
  if (step < nodes.length || step > MAX_STEP) {
    throw new Error(`--step must be from ${nodes.length}, the number of nodes, to ${MAX_STEP}`);
  }
  const members = nodes.map((_, index) => ({
    offset: index + 1,
    nodeId: runtime.uuid(),
    joinedVersion: 1,
    replacesLost: false,
    closedAtMs: 0,
  }));
  const clusterId = runtime.uuid();
  const membership = { clusterId, version: 1, step, members, lost: [], lastClosedAtMs: 0 };
  for (const { offset, nodeId } of members) {
    const node = nodes[offset - 1];
    if (node) await enroll(node, { nodeId, membership, trusted });
  }
}

/** Activates the founders and creates the default sequence, as far as that is still to do. */
async function finish(
  membership: Membership,
  nodes: NodeSession[],
  context: CommandContext,
): Promise<NodeSession[]> {
  for (const node of nodes) {
    const standing = standingOf(node.state, membership);
    if (standing === "removed" || standing === "recovering") throw refusal(node, standing);
    if (standing !== "empty") continue;
    const vacancy = membership.members.find((member) => !sessionOf(member, nodes));
    throw new Error(
      `${node.address} is empty, but the other databases are a cluster already. ` +
        (vacancy
          ? `In the place of the node at offset ${vacancy.offset} it would give out old IDs again: ` +
            `run \`ticketd node recover ${vacancy.offset}=URL\` instead`
          : "To grow the cluster, run `ticketd node add URL`"),
    );
  }
  const isUpgrade = isFirstUpgrade(nodes);
  for (const node of nodes) {
    const { enrollment } = node.state;
    if (enrollment?.fenced) continue;
    if (node.state.schemaVersion < SCHEMA_VERSION) await migrateNode(node, isUpgrade);
    if (context.trustStorage && !enrollment?.trusted) {
      await node.write((session) => session.setTrust({ membership, trusted: true }));
    }
    if (enrollment && isFounding(enrollment) && membership.version === 1) {
      await node.write((session) => session.setPhase({ membership, phase: "active" }));
    }
    await node.reread();
  }
  const members = requireMembers(membership.members, membership, nodes);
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
