import { takeInventory } from "../../core/commands/inventory.js";
import { NodeSession, withContacts } from "../../core/commands/sessions.js";
import { MAX_STEP } from "../../core/protocol/membership.js";
import { type DatabaseFlags, requireDatabases } from "../input/databases.js";
import { printJson, printTable, say } from "../output/output.js";

export async function listNodes(flags: DatabaseFlags & { json?: boolean }): Promise<void> {
  const { membership, entries } = await withContacts(await requireDatabases(flags), (contacts) =>
    Promise.resolve(takeInventory(contacts)),
  );
  const nodes = [
    ...entries.map(({ contact, standing, offset }) => ({
      offset,
      address: contact.address,
      state: standing,
      nodeId: contact instanceof NodeSession ? contact.nodeId : undefined,
      trusted: contact instanceof NodeSession ? contact.state.enrollment?.trusted : undefined,
    })),
    ...(membership?.members ?? [])
      .filter(({ offset }) => !entries.some((entry) => entry.offset === offset))
      .map(({ offset, nodeId }) => ({
        offset,
        address: undefined,
        state: "not reached",
        nodeId,
        trusted: undefined,
      })),
  ].sort((a, b) => (a.offset ?? MAX_STEP + 1) - (b.offset ?? MAX_STEP + 1));
  const { clusterId, version, step, lost = [] } = membership ?? {};
  if (flags.json) {
    await printJson({ clusterId, version, step, lostOffsets: lost, nodes });
  } else {
    await printTable(
      ["OFFSET", "DATABASE", "STATE", "NODE ID"],
      nodes.map((n) => [
        n.offset ?? "-",
        n.address ?? "-",
        n.trusted ? `${n.state}, trusted` : n.state,
        n.nodeId ?? "-",
      ]),
    );
  }
  if (!membership) throw new Error("no node is among these databases. `ticketd check` says why");
  const gone = lost.join(", ");
  say(
    `Cluster ${membership.clusterId}: step ${membership.step}, membership version ` +
      `${membership.version}${gone && `, lost offsets ${gone}`}.`,
  );
}
