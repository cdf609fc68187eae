// The commands that talk to Postgres. What they do is in core/commands/.
import { Argument, InvalidArgumentError } from "commander";
import { checkName } from "../../../client/common/limits.js";
import { itemOf } from "../../api/status.js";
import { addNode } from "../../core/commands/add.js";
import { checkCluster } from "../../core/commands/check.js";
import type { CommandContext, Proposal } from "../../core/commands/context.js";
import { initCluster } from "../../core/commands/init.js";
import { takeInventory } from "../../core/commands/inventory.js";
import { migrateNodes } from "../../core/commands/migrate.js";
import { recoverNodes } from "../../core/commands/recover.js";
import { removeNodes } from "../../core/commands/remove.js";
import { resumeNodes } from "../../core/commands/resume.js";
import { NodeSession, withContacts } from "../../core/commands/sessions.js";
import { trustNodes } from "../../core/commands/trust.js";
import { MAX_STEP } from "../../core/protocol/membership.js";
import type { Database } from "../../core/protocol/session.js";
import { systemRuntime } from "../../system/runtime.js";
import { confirm, CONFIRM_FLAGS } from "../input/confirm.js";
import {
  DATABASE_FLAGS,
  databaseOf,
  nodeFlagsOf,
  requireDatabases,
  urlsOf,
} from "../input/databases.js";
import { command, flag, JSON_FLAG, setting, toggle, UsageError } from "../input/usage.js";
import { listOf, wholeBigint, wholeNumber } from "../input/values.js";
import { printable, printJson, printLines, printTable, say } from "../output/output.js";
import { watch } from "./node-watch.js";

const parseOffset = wholeNumber({ min: 1, max: MAX_STEP });

const OFFSETS = new Argument("<offset...>", "as `node list` shows them").argParser(
  (text, earlier: number[] | undefined) => [
    ...new Set([...(earlier ?? []), ...text.split(",").filter(Boolean).map(parseOffset)]),
  ],
);

const TRUST_FLAG = {
  trustStorage: toggle("the storage keeps every commit through a failover, as with `node trust`"),
};

const CONTEXT: CommandContext = { runtime: systemRuntime, say };

export const init = command("init", {
  summary: "make a cluster of empty databases",
  description: "Makes a cluster, with offsets 1 to n in the order given. It can be run again.",
  examples: ["init --db postgres://db-a/ids --db postgres://db-b/ids"],
  flags: {
    ...DATABASE_FLAGS,
    ...TRUST_FLAG,
    step: flag("<number>", "the step; default: the number of nodes", parseOffset),
  },
  run: async (flags) => initCluster(await requireDatabases(flags), flags.step, contextOf(flags)),
});

export const migrate = command("migrate", {
  description: "bring the nodes' schema up to this release",
  examples: ["migrate --db postgres://db-a/ids --db postgres://db-b/ids"],
  flags: DATABASE_FLAGS,
  run: async (flags) => migrateNodes(await requireDatabases(flags), CONTEXT),
});

export const check = command("check", {
  summary: "look for anything that is off, and say how to cure it",
  description:
    "Looks for anything that is off in a cluster, and exits 1 if so. It changes nothing.",
  examples: ["check --db postgres://db-a/ids --db postgres://db-b/ids"],
  flags: { ...DATABASE_FLAGS, ...JSON_FLAG },
  async run(flags) {
    const report = await checkCluster(await requireDatabases(flags), systemRuntime);
    const cureFlags = { nodes: nodeFlagsOf(check) };
    const findings = report.problems.map((problem) => itemOf(problem, cureFlags));
    const problems = findings.map(({ text }) => text);
    const notes = report.notes.map((note) => itemOf(note, cureFlags).text);
    const ok = problems.length === 0;
    if (!ok) process.exitCode = 1;
    const lines = [
      ...problems.map((problem) => `problem: ${problem}`),
      ...notes.map((note) => `note: ${note}`),
      ...(ok ? ["ok: every node is in order"] : []),
    ];
    await (flags.json
      ? printJson({ ok, problems, notes, findings })
      : printLines(lines.map(printable)));
  },
});

interface Row {
  offset?: number;
  address?: string;
  state: string;
  nodeId?: string;
  trusted?: boolean;
}

const list = command("list", {
  description: "show which database holds each offset",
  examples: ["node list --db-file nodes.txt"],
  flags: { ...DATABASE_FLAGS, ...JSON_FLAG },
  async run(flags) {
    const { membership, entries } = await withContacts(await requireDatabases(flags), (contacts) =>
      Promise.resolve(takeInventory(contacts)),
    );
    const { clusterId, version, step, members = [], lost = [] } = membership ?? {};
    const nodes = entries.map(({ contact, standing: state, offset }): Row => {
      const row = { offset, address: contact.address, state };
      if (!(contact instanceof NodeSession)) return row;
      return { ...row, nodeId: contact.nodeId, trusted: contact.state.enrollment?.trusted };
    });
    for (const { offset, nodeId } of members) {
      const isReached = entries.some((entry) => entry.offset === offset);
      if (!isReached) nodes.push({ offset, state: "not reached", nodeId });
    }
    nodes.sort((a, b) => (a.offset ?? MAX_STEP + 1) - (b.offset ?? MAX_STEP + 1));
    if (flags.json) await printJson({ clusterId, version, step, lostOffsets: lost, nodes });
    else await printTable(["OFFSET", "DATABASE", "STATE", "NODE ID"], nodes, cellsOf);
    if (!membership) throw new Error("no node is among these databases. `ticketd check` says why");
    const gone = lost.length > 0 ? `, lost offsets ${lost.join(", ")}` : "";
    say(`Cluster ${clusterId}: step ${step}, membership version ${version}${gone}.`);
  },
});

const add = command("add", {
  description: "make an empty database a node, doubling the step if no offset is vacant",
  examples: ["node add postgres://db-c/ids --db-file nodes.txt"],
  args: [new Argument("<new-url>", "the empty database")],
  flags: { ...DATABASE_FLAGS, ...CONFIRM_FLAGS, ...TRUST_FLAG },
  run: async (flags, url: string) =>
    addNode(await databaseOf(url), await requireDatabases(flags), contextOf(flags)),
});

const remove = command("remove", {
  description: "vacate offsets",
  examples: ["node remove 2 --db-file nodes.txt", "node remove 2 --force --db postgres://db-a/ids"],
  args: [OFFSETS],
  flags: {
    ...DATABASE_FLAGS,
    ...CONFIRM_FLAGS,
    force: toggle("the node is gone, and its marks cannot be copied").default(false),
  },
  run: async (flags, offsets: number[]) =>
    removeNodes({ offsets, force: flags.force }, await requireDatabases(flags), contextOf(flags)),
});

const recover = command("recover", {
  description: "put a restored, promoted or empty database in a node's place",
  examples: [
    "node recover 2=postgres://db-new/ids --db postgres://db-a/ids",
    "node recover 2 --db-file nodes.txt --dry-run",
    "node recover 1=postgres://db-a/ids 2=postgres://db-b/ids --past orders=9000000",
  ],
  args: [
    new Argument(
      "<offset=url...>",
      "the database for each offset; a bare OFFSET is the listed one that held it",
    ),
  ],
  flags: {
    ...DATABASE_FLAGS,
    db: setting("<url>", "a surviving node's Postgres URL, repeatable", listOf()),
    ...CONFIRM_FLAGS,
    ...TRUST_FLAG,
    past: flag("<sequence=id>", "no ID of it so far is above this; repeatable", parsePast),
    keepClusterId: toggle(
      "with no --db: keep the backups' cluster id, so that running clients go on",
    ),
  },
  async run(flags, pairs: string[]) {
    const { past = new Map<string, bigint>(), keepClusterId } = flags;
    const targets = await targetsOf(pairs);
    const survivors = await Promise.all(urlsOf(flags).map((url) => databaseOf(url)));
    await recoverNodes({ targets, past, keepClusterId }, survivors, contextOf(flags));
  },
});

const trust = command("trust", {
  description:
    "vouch that a node's storage keeps every commit, so that a failover does not fence it",
  examples: ["node trust 1 2 --db-file nodes.txt"],
  args: [OFFSETS],
  flags: { ...DATABASE_FLAGS, undo: toggle("take that back") },
  run: async (flags, offsets: number[]) =>
    trustNodes({ offsets, trusted: !flags.undo }, await requireDatabases(flags), CONTEXT),
});

const resume = command("resume", {
  description:
    "bring back a fenced or unconfirmed node with no jump, when it is certain that it lost no commit",
  examples: ["node resume 2 --db-file nodes.txt"],
  args: [OFFSETS],
  flags: DATABASE_FLAGS,
  run: async (flags, offsets: number[]) =>
    resumeNodes(offsets, await requireDatabases(flags), CONTEXT),
});

export const node = command("node", {
  summary: "list, add, remove, recover and watch nodes",
  description: "Changes the nodes while servers run. A command that is cut short can be run again.",
  examples: ["node list --db-file nodes.txt", "node help recover"],
  subcommands: [list, add, remove, recover, trust, resume, watch],
});

function cellsOf({ offset, address, state, trusted, nodeId }: Row) {
  return [offset, address, trusted ? `${state}, trusted` : state, nodeId];
}

/** Shows the plan for --dry-run, and on a terminal asks before a costly one. */
function contextOf(flags: { dryRun?: boolean; yes?: boolean; trustStorage?: boolean }) {
  const approve = async ({ effects, costly }: Proposal) => {
    const plan = ["This would:", ...(effects.length > 0 ? effects : ["change nothing"])].join(
      "\n  - ",
    );
    if (flags.dryRun) {
      await printLines([plan]);
      say("Nothing was changed.");
      return false;
    }
    if (costly) await confirm(`${plan}\nIt cannot be undone. Go ahead?`, flags);
    return true;
  };
  return { ...CONTEXT, approve, trustStorage: flags.trustStorage };
}

function parsePast(text: string, earlier = new Map<string, bigint>()): Map<string, bigint> {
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
