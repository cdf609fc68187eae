import { type Command, InvalidArgumentError } from "commander";
import { checkName } from "../../client/common/limits.js";
import { addNode as add } from "../core/commands/add.js";
import { takeInventory } from "../core/commands/inventory.js";
import { NodeSession, withContacts } from "../core/commands/sessions.js";
import { recoverNodes } from "../core/commands/recover.js";
import { removeNodes } from "../core/commands/remove.js";
import { MAX_STEP } from "../core/protocol/membership.js";
import type { Database } from "../core/protocol/node.js";
import {
  COMMAND_CONTEXT,
  type DatabaseFlags,
  databaseOf,
  requireDatabases,
  urlsOf,
  withDatabaseFlags,
} from "./databases.js";
import { printJson, printTable, say } from "./output.js";
import { examples, UsageError } from "./usage.js";
import { wholeBigint, wholeNumber } from "./values.js";

type Past = Map<string, bigint>;

const parseOffset = wholeNumber({ min: 1, max: MAX_STEP });

export function addNode(program: Command): void {
  const node = program
    .command("node")
    .summary("list, add, remove and recover nodes")
    .description(
      "Changes the nodes while servers run. A command that is cut short can be run again.",
    )
    .addHelpText("after", examples("node list --db-file nodes.txt", "node help recover"));

  withDatabaseFlags(node.command("list"))
    .description("show which database holds each offset")
    .option("--json", "print JSON")
    .addHelpText("after", examples("node list --db-file nodes.txt"))
    .action(list);

  withDatabaseFlags(node.command("add"))
    .description("make an empty database a node, doubling the step if no offset is vacant")
    .argument("<new-url>", "the empty database")
    .addHelpText("after", examples("node add postgres://db-c/ids --db-file nodes.txt"))
    .action(async (url: string, flags: DatabaseFlags) => {
      await add(await databaseOf(url), await requireDatabases(flags), COMMAND_CONTEXT);
    });

  withDatabaseFlags(node.command("remove"))
    .description("vacate offsets")
    .argument("<offset...>", "as `node list` shows them", (text, earlier?: number[]) => [
      ...(earlier ?? []),
      ...text.split(",").filter(Boolean).map(parseOffset),
    ])
    .option("--force", "the node is gone, and its marks cannot be copied", false)
    .addHelpText(
      "after",
      examples(
        "node remove 2 --db-file nodes.txt",
        "node remove 2 --force --db postgres://db-a/ids",
      ),
    )
    .action(async (offsets: number[], flags: DatabaseFlags & { force: boolean }) => {
      const removal = { offsets: [...new Set(offsets)], force: flags.force };
      await removeNodes(removal, await requireDatabases(flags), COMMAND_CONTEXT);
    });

  withDatabaseFlags(node.command("recover"), "a surviving node's Postgres URL")
    .description("put a restored, promoted or empty database in a node's place")
    .argument("<offset=url...>", "the database for each offset")
    .option("--past <sequence=id>", "no ID of it so far is above this; repeatable", parsePast)
    .addHelpText(
      "after",
      examples(
        "node recover 2=postgres://db-new/ids --db postgres://db-a/ids",
        "node recover 1=postgres://db-a/ids 2=postgres://db-b/ids --past orders=9000000",
      ),
    )
    .action(async (pairs: string[], flags: DatabaseFlags & { past?: Past }) => {
      const recovery = { targets: await targetsOf(pairs), past: flags.past ?? new Map() };
      const survivors = await Promise.all(urlsOf(flags).map(databaseOf));
      await recoverNodes(recovery, survivors, COMMAND_CONTEXT);
    });
}

function parsePast(text: string, earlier: Past = new Map()): Past {
  const [, name, value] = /^\s*(\S+?)\s*=(.*)$/.exec(text) ?? [];
  if (!name || value === undefined) throw new InvalidArgumentError("It must be SEQUENCE=ID.");
  if (earlier.has(name)) throw new InvalidArgumentError("That sequence has a value already.");
  checkName(name);
  return earlier.set(name, wholeBigint(0n)(value));
}

/** Not a commander parser, which would quote the URL, password and all. */
async function targetsOf(pairs: string[]): Promise<Map<number, Database>> {
  const targets = new Map<number, Database>();
  for (const pair of pairs) {
    const [, digits, url = ""] = /^\s*(\d+)\s*=(.*)$/.exec(pair) ?? [];
    const offset = Number(digits);
    if (!(offset >= 1 && offset <= MAX_STEP) || targets.has(offset)) {
      throw new UsageError(
        `each argument is OFFSET=URL, with its own offset from 1 to ${MAX_STEP}`,
      );
    }
    targets.set(offset, await databaseOf(url));
  }
  return targets;
}

async function list(flags: DatabaseFlags & { json?: boolean }): Promise<void> {
  const { membership, entries } = await withContacts(await requireDatabases(flags), (contacts) =>
    Promise.resolve(takeInventory(contacts)),
  );
  const nodes = [
    ...entries.map(({ contact, standing, offset }) => ({
      offset,
      address: contact.address,
      state: standing,
      nodeId: contact instanceof NodeSession ? contact.nodeId : undefined,
    })),
    ...(membership?.members ?? [])
      .filter(({ offset }) => !entries.some((entry) => entry.offset === offset))
      .map(({ offset, nodeId }) => ({ offset, address: undefined, state: "not reached", nodeId })),
  ].sort((a, b) => (a.offset ?? MAX_STEP + 1) - (b.offset ?? MAX_STEP + 1));
  const { clusterId, version, step, lost = [] } = membership ?? {};
  if (flags.json) {
    await printJson({ clusterId, version, step, lostOffsets: lost, nodes });
  } else {
    await printTable(
      ["OFFSET", "DATABASE", "STATE", "NODE ID"],
      nodes.map((n) => [n.offset ?? "-", n.address ?? "-", n.state, n.nodeId ?? "-"]),
    );
  }
  if (!membership) throw new Error("no node is among these databases. `ticketd check` says why");
  const gone = lost.join(", ");
  say(
    `Cluster ${membership.clusterId}: step ${membership.step}, membership version ` +
      `${membership.version}${gone && `, lost offsets ${gone}`}.`,
  );
}
