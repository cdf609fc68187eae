import { DEFAULT_SEQUENCE } from "../../../client/common/limits.js";
import { MAX_STEP, type Membership, memberWithId } from "../protocol/membership.js";
import { SCHEMA_VERSION } from "../protocol/node.js";
import { blankRecord, combineAll } from "../protocol/records.js";
import type { Database } from "../protocol/session.js";
import { standingOf } from "../standing/standing.js";
import { defineSnowflake } from "../strategies/snowflake/definition.js";
import type { CommandContext } from "./context.js";
import { enroll } from "./join.js";
import { isFirstUpgrade, migrateNode } from "./migrate.js";
import { mustReach, type NodeSession } from "./sessions.js";
import { type Survey, withLocks } from "./survey.js";
import { publish, raiseCeilings } from "./transfer.js";

/**
 * Makes a cluster of empty databases, or finishes or confirms one. All are enrolled before any is
 * activated, so an empty database beside an active node is never an `init` that was cut short.
 */
export function initCluster(
  databases: readonly Database[],
  step: number | undefined,
  context: CommandContext,
): Promise<void> {
  return withLocks(databases, context, async (survey) => {
    const nodes = survey.contacts.map(mustReach);
    const isNew = nodes.every((node) => !node.held || isFounding(node));
    for (const [index, node] of nodes.entries()) {
      await node.checkDurable(context.trustStorage === true || (!isNew && node.trusted));
      if (nodes.indexOf(node) === index) continue;
      throw new Error(
        `URLs ${nodes.indexOf(node) + 1} and ${index + 1} reach the same database, ` +
          `${node.address}. Each node needs a database of its own`,
      );
    }
    if (isNew) await found(nodes, step ?? nodes.length, context);

    const membership = survey.newestMembership();
    if (step !== undefined && step !== membership.step && membership.version === 1) {
      throw new Error(
        `the cluster's step is ${membership.step}, and init does not change it. Leave out --step`,
      );
    }
    await finish(membership, survey, context);
    context.say(
      `${isNew ? "Created" : "Found"} cluster ${membership.clusterId} with step ${membership.step}:`,
    );
    for (const member of membership.members)
      context.say(`  offset ${member.offset}: ${survey.reach(member).address}`);
    context.say("Next: run `ticketd serve` with the same --db list.");
  });
}

function isFounding({ phase, held, nodeId }: NodeSession): boolean {
  return (
    phase === "joining" && held !== undefined && memberWithId(held, nodeId)?.joinedVersion === 1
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
  survey: Survey,
  context: CommandContext,
): Promise<void> {
  const { nodes } = survey;
  for (const node of nodes) {
    const standing = standingOf(node.state, membership);
    if (standing === "removed" || standing === "recovering") throw node.refusal(standing);
    if (standing !== "empty") continue;
    const vacancy = membership.members.find((member) => !survey.holderOf(member));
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
    if (node.fenced) continue;
    if (node.state.schemaVersion < SCHEMA_VERSION) await migrateNode(node, isUpgrade);
    if (context.trustStorage && !node.trusted)
      await node.write((session) => session.setTrust({ membership, trusted: true }));
    if (isFounding(node) && membership.version === 1)
      await node.write((session) => session.setPhase({ membership, phase: "active" }));
    await node.reread();
  }
  const members = survey.inService(membership);
  await publish(membership, members);

  const held = await Promise.all(
    members.map((node) => node.sequences({ names: [DEFAULT_SEQUENCE] })),
  );
  if (held.every(([record]) => record?.serving)) return;
  const record =
    combineAll(held.flat()).get(DEFAULT_SEQUENCE) ??
    blankRecord(defineSnowflake(DEFAULT_SEQUENCE, {}, context.runtime.wallMs()));
  await raiseCeilings([record], members, membership);
}
