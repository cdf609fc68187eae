import { Argument, type Command, InvalidArgumentError } from "commander";
import { checkName } from "../../../client/common/limits.js";
import { recoverNodes } from "../../core/commands/recover.js";
import { removeNodes } from "../../core/commands/remove.js";
import { resumeNodes } from "../../core/commands/resume.js";
import { trustNodes } from "../../core/commands/trust.js";
import { MAX_STEP } from "../../core/protocol/membership.js";
import type { Database } from "../../core/protocol/session.js";
import { addNode as add } from "../../core/commands/add.js";
import { withConfirmFlags } from "../input/confirm.js";
import {
  type ChangeFlags,
  COMMAND_CONTEXT,
  contextOf,
  type DatabaseFlags,
  databaseOf,
  requireDatabases,
  urlsOf,
  withDatabaseFlags,
  withTrustFlag,
} from "../input/databases.js";
import { listNodes } from "./node-list.js";
import { addWatch } from "./node-watch.js";
import { examples, UsageError } from "../input/usage.js";
import { wholeBigint, wholeNumber } from "../input/values.js";

type Past = Map<string, bigint>;

const parseOffset = wholeNumber({ min: 1, max: MAX_STEP });

export function addNode(program: Command): void {
  const node = program
    .command("node")
    .summary("list, add, remove, recover and watch nodes")
    .description(
      "Changes the nodes while servers run. A command that is cut short can be run again.",
    )
    .addHelpText("after", examples("node list --db-file nodes.txt", "node help recover"));

  withDatabaseFlags(node.command("list"))
    .description("show which database holds each offset")
    .option("--json", "print JSON")
    .addHelpText("after", examples("node list --db-file nodes.txt"))
    .action(listNodes);

  withTrustFlag(withConfirmFlags(withDatabaseFlags(node.command("add"))))
    .description("make an empty database a node, doubling the step if no offset is vacant")
    .argument("<new-url>", "the empty database")
    .addHelpText("after", examples("node add postgres://db-c/ids --db-file nodes.txt"))
    .action(async (url: string, flags: ChangeFlags) => {
      await add(await databaseOf(url), await requireDatabases(flags), contextOf(flags));
    });

  withConfirmFlags(withDatabaseFlags(node.command("remove")))
    .description("vacate offsets")
    .addArgument(offsetsArgument())
    .option("--force", "the node is gone, and its marks cannot be copied", false)
    .addHelpText(
      "after",
      examples(
        "node remove 2 --db-file nodes.txt",
        "node remove 2 --force --db postgres://db-a/ids",
      ),
    )
    .action(async (offsets: number[], flags: ChangeFlags & { force: boolean }) => {
      const removal = { offsets, force: flags.force };
      await removeNodes(removal, await requireDatabases(flags), contextOf(flags));
    });

  withTrustFlag(
    withConfirmFlags(withDatabaseFlags(node.command("recover"), "a surviving node's Postgres URL")),
  )
    .description("put a restored, promoted or empty database in a node's place")
    .argument(
      "<offset=url...>",
      "the database for each offset; a bare OFFSET is the listed one that held it",
    )
    .option("--past <sequence=id>", "no ID of it so far is above this; repeatable", parsePast)
    .option(
      "--keep-cluster-id",
      "with no --db: keep the backups' cluster id, so that running clients go on",
    )
    .addHelpText(
      "after",
      examples(
        "node recover 2=postgres://db-new/ids --db postgres://db-a/ids",
        "node recover 2 --db-file nodes.txt --dry-run",
        "node recover 1=postgres://db-a/ids 2=postgres://db-b/ids --past orders=9000000",
      ),
    )
    .action(
      async (pairs: string[], flags: ChangeFlags & { past?: Past; keepClusterId?: boolean }) => {
        const recovery = {
          targets: await targetsOf(pairs),
          past: flags.past ?? new Map(),
          keepClusterId: flags.keepClusterId,
        };
        const survivors = await Promise.all(urlsOf(flags).map(databaseOf));
        await recoverNodes(recovery, survivors, contextOf(flags));
      },
    );

  withDatabaseFlags(node.command("trust"))
    .description(
      "vouch that a node's storage keeps every commit, so that a failover does not fence it",
    )
    .addArgument(offsetsArgument())
    .option("--undo", "take that back")
    .addHelpText("after", examples("node trust 1 2 --db-file nodes.txt"))
    .action(async (offsets: number[], flags: DatabaseFlags & { undo?: boolean }) => {
      await trustNodes(
        { offsets, trusted: !flags.undo },
        await requireDatabases(flags),
        COMMAND_CONTEXT,
      );
    });

  withDatabaseFlags(node.command("resume"))
    .description(
      "bring back a fenced or unconfirmed node with no jump, when it is certain that it lost no commit",
    )
    .addArgument(offsetsArgument())
    .addHelpText("after", examples("node resume 2 --db-file nodes.txt"))
    .action(async (offsets: number[], flags: DatabaseFlags) => {
      await resumeNodes(offsets, await requireDatabases(flags), COMMAND_CONTEXT);
    });

  addWatch(node);
}

function offsetsArgument(): Argument {
  return new Argument("<offset...>", "as `node list` shows them").argParser(
    (text, earlier: number[] | undefined) => [
      ...new Set([...(earlier ?? []), ...text.split(",").filter(Boolean).map(parseOffset)]),
    ],
  );
}

function parsePast(text: string, earlier: Past = new Map()): Past {
  const [, name, value] = /^\s*(\S+?)\s*=(.*)$/.exec(text) ?? [];
  if (!name || value === undefined) throw new InvalidArgumentError("It must be SEQUENCE=ID.");
  if (earlier.has(name)) throw new InvalidArgumentError("That sequence has a value already.");
  checkName(name);
  return earlier.set(name, wholeBigint(0n)(value));
}

/** Not a commander parser, which would quote the URL, password and all. */
async function targetsOf(pairs: string[]): Promise<Map<number, Database | undefined>> {
  const targets = new Map<number, Database | undefined>();
  for (const pair of pairs) {
    const [, digits, url] = /^\s*(\d+)\s*(?:=(.*)|,)?$/.exec(pair) ?? [];
    const offset = Number(digits);
    if (!(offset >= 1 && offset <= MAX_STEP) || targets.has(offset)) {
      throw new UsageError(
        `each argument is OFFSET=URL or OFFSET, with its own offset from 1 to ${MAX_STEP}`,
      );
    }
    targets.set(offset, url === undefined ? undefined : await databaseOf(url));
  }
  return targets;
}
