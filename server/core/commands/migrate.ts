import { SCHEMA_VERSION } from "../protocol/node.js";
import type { Database } from "../protocol/session.js";
import type { CommandContext } from "./context.js";
import { lowerCeilings } from "./lower-ceilings.js";
import { mustReach, type NodeSession } from "./sessions.js";
import { withLocks } from "./survey.js";

/** Brings each node's schema up to this release's. */
export function migrateNodes(
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLocks(databases, context, async ({ contacts, nodes }) => {
    contacts.forEach(mustReach);
    for (const node of nodes) {
      node.checkWritable();
      if (!node.held) throw node.refusal("empty");
    }
    const isUpgrade = isFirstUpgrade(nodes);
    for (const node of nodes) {
      const from = node.state.schemaVersion;
      await migrateNode(node, isUpgrade);
      context.say(
        from === SCHEMA_VERSION
          ? `${node.address} is at schema version ${from} already.`
          : `Migrated ${node.address} from schema version ${from} to ${SCHEMA_VERSION}.`,
      );
    }
    await lowerCeilings(nodes, context);
  });
}

/** The first schema in which nodes are confirmed. */
const CONFIRMING_SINCE = 3;

/** An old schema beside a newer one may be a backup that was put back, and is not taken on trust. */
export function isFirstUpgrade(nodes: readonly NodeSession[]): boolean {
  return nodes.every(({ state }) => state.schemaVersion < CONFIRMING_SINCE);
}

/** A node that was serving under an earlier release goes on being believed, if `confirms`. */
export async function migrateNode(node: NodeSession, confirms: boolean): Promise<void> {
  await node.run((session) => session.migrate());
  await node.reread();
  const { enrollment, instance } = node.state;
  if (!confirms || !enrollment) return;
  // A node that is fenced or joining refuses, and is left to the command that ends that.
  const request = { membership: enrollment.membership, instance, afterMs: 0, compared: false };
  await node.run((session) => session.confirm(request));
}
