import { SCHEMA_VERSION } from "../protocol/node.js";
import type { Database } from "../protocol/session.js";
import type { CommandContext } from "./context.js";
import { withLockedContacts } from "./locks.js";
import { checkWritable, refusal } from "./preconditions.js";
import { mustReach } from "./sessions.js";

/** Brings each node's schema up to this release's. */
export function migrateNodes(
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLockedContacts(databases, context, async (contacts) => {
    const nodes = new Set(contacts.map(mustReach));
    for (const node of nodes) {
      checkWritable(node);
      if (!node.state.enrollment) throw refusal(node, "empty");
    }
    for (const node of nodes) {
      const from = node.state.schemaVersion;
      await node.run((session) => session.migrate());
      context.say(
        from === SCHEMA_VERSION
          ? `${node.address} is at schema version ${from} already.`
          : `Migrated ${node.address} from schema version ${from} to ${SCHEMA_VERSION}.`,
      );
    }
  });
}
