import { type Database, SCHEMA_VERSION } from "../protocol/node.js";
import { type CommandContext, mustReach, withLockedContacts } from "./sessions.js";
import { checkWritable, refusal } from "./preconditions.js";

/** Brings each node's schema up to this release's. */
export function migrateNodes(
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLockedContacts(databases, context, async (contacts) => {
    const peers = new Set(contacts.map(mustReach));
    for (const peer of peers) {
      checkWritable(peer);
      if (!peer.state.enrollment) throw refusal(peer, "empty");
    }
    for (const peer of peers) {
      const from = peer.state.schemaVersion;
      await peer.run((session) => session.migrate());
      context.say(
        from === SCHEMA_VERSION
          ? `${peer.address} is at schema version ${from} already.`
          : `Migrated ${peer.address} from schema version ${from} to ${SCHEMA_VERSION}.`,
      );
    }
  });
}
