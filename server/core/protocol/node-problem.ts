// What is wrong with a database, as data, and its cause and cure in words, for servers and commands.
import { CLOCK_TOLERANCE_MS, describeSkew } from "./clock.js";
import { ifEmpty, ifGone, mayResume, type Outage, recover } from "./outage-problem.js";
import type { Standing } from "./standing.js";

export type NodeProblem = {
  readonly address: string;
  readonly offset?: number | undefined;
  /** How the other nodes are, which decides the command that can cure this one. */
  readonly outage?: Outage;
} & (
  | { readonly code: Exclude<Standing, "active" | "fenced" | "copied"> }
  | { readonly code: "duplicate" | "unasked" | "slow" | "unconfirmed" | "no-url" | "torn-pages" }
  | { readonly code: "other-membership" | keyof typeof OF_NO_NODE }
  | { readonly code: "old-membership" | "schema-behind"; readonly version: number }
  | { readonly code: "down" | "unwritable"; readonly why: string }
  /** The nodes that know this one to be a copy, and those that it knows to be one. */
  | {
      readonly code: "copied";
      readonly doubtedBy?: readonly string[];
      readonly doubts?: readonly string[];
    }
  /** All that are fenced, since a command that names only some of them is refused. */
  | { readonly code: "fenced"; readonly nodes: readonly FencedNode[] }
  | { readonly code: "forgetful"; readonly sequence: string; readonly mark: bigint }
  | {
      readonly code: "old-transaction";
      readonly holder: "transaction" | "standby" | "slot";
      readonly pid: number;
      readonly who: string;
    }
  | { readonly code: "node-clock"; readonly skewMs: number }
  /** `steady`: a node has agreed with the server's clock before. */
  | { readonly code: "server-clock"; readonly skewMs: number; readonly steady: boolean }
);

export interface FencedNode {
  readonly address: string;
  readonly offset: number | undefined;
  readonly forgot: boolean | undefined;
}

export const READ_ONLY = "it is read-only";

/** Those of the whole cluster, or of the server. Their address is empty. */
const OF_NO_NODE = {
  "names-held":
    "new names are held, as every node was restored and the backups may lack some sequences. " +
    "Create each lost one again with --past, and then run `ticketd sequence allow-new`",
  draining: "this server is shutting down. It finishes its calls, and callers should use another",
  "sequences-unread":
    "this server is still reading the sequences, so one that is in trouble may be missing here. Look again soon",
};

/** One problem for all of them, if there are any. */
export function fencedProblems(nodes: readonly FencedNode[]): NodeProblem[] {
  return nodes
    .slice(0, 1)
    .map(({ address, offset }) => ({ code: "fenced", address, offset, nodes }));
}

/** Whether it needs a person at once, whatever the sequences can still give. */
export function isBlocking({ code }: NodeProblem): boolean {
  return code === "copied" || code === "rival" || code === "disputed";
}

export function describeNodeProblem(problem: NodeProblem): string {
  const { address, offset } = problem;
  if (problem.code === "no-url") {
    return `no URL reaches the node at offset ${offset ?? 0}, which creating sequences and raising ceilings need. Add it to --db or --db-file. ${ifGone(problem)}`;
  }
  if (problem.code in OF_NO_NODE) return explain(problem);
  if (problem.code !== "server-clock") return `node ${address} ${explain(problem)}`;
  const effect = problem.steady
    ? "IDs keep to the monotonic clock"
    : "no Snowflake IDs are served until one node agrees";
  return `this server's wall clock is out of line, ${describeSkew(problem.skewMs)} node ${address}; ${effect}. Correct the clock that is wrong`;
}

const trust = (offset: number | undefined) =>
  `If its storage keeps every commit, say so with ${offset ? `\`ticketd node trust ${offset}\`` : "--trust-storage as it joins"}`;
const sentence = (clause: string) => clause.replace(/^./, (first) => first.toUpperCase());

/** Worded to follow the node's address. */
export function explain(problem: NodeProblem): string {
  const { offset, outage } = problem;
  const recoverIt = recover([offset], outage);
  if ("why" in problem && problem.why.includes("server_login_retry")) {
    return `does not answer (${problem.why}). If Postgres is up again, PgBouncer waits 15 s by default before it tries it: set server_login_retry = 1`;
  }
  switch (problem.code) {
    case "names-held":
    case "draining":
    case "sequences-unread":
      return OF_NO_NODE[problem.code];
    case "down":
      return `does not answer (${problem.why}). Start it, or correct its URL. ${ifGone(problem)}`;
    case "no-url":
      return "has no URL on the list";
    case "duplicate":
      return "is listed twice. Take one of its URLs off the list";
    case "unasked":
      return "has not been asked since the nodes changed. Look again in a few seconds";
    case "slow":
      return "is slow to write, so other nodes are asked first. Look at its disk, locks and standbys";
    case "unwritable":
      return `cannot write (${problem.why}). Make it writable: look at its disk, locks, standbys and default_transaction_read_only`;
    case "joining":
      return "has not finished joining. If no `init`, `node add` or `node recover` is under way, run the one that was cut short again";
    case "leaving":
      return `is half removed and gives no IDs. Run \`ticketd node remove ${offset ?? 0}\` again`;
    case "standby":
      return `is a standby in recovery. Use the primary, or promote it${offset ? ` and ${recoverIt}` : ""}`;
    case "no-fsync":
      return `has fsync=off, so after a crash it could give IDs again. Set fsync=on. ${trust(offset)}`;
    case "no-timeline":
      return `refuses pg_current_wal_lsn() or pg_walfile_name(), so a promotion would go unseen. Allow both. ${trust(offset)}`;
    case "torn-pages":
      return "has full_page_writes=off, so a power cut could corrupt its tables. Set it to on";
    case "old-schema":
      return "has an older schema than this release needs. Run `ticketd migrate`";
    case "schema-behind":
      return `has schema version ${problem.version}, behind another node. Run \`ticketd migrate\` of the newest release`;
    case "new-schema":
      return "has a newer schema than this release can use. Upgrade ticketd";
    case "empty":
      return `is not a ticketd node. ${ifEmpty(outage)}`;
    case "foreign":
      return "belongs to another cluster. Correct the URL or take it off the list";
    case "fenced":
      return explainFenced(problem.nodes, outage);
    case "forgetful":
      return `has lost commits: a peer knows that it reserved up to ${problem.mark} of sequence "${problem.sequence}", and it does not. ${sentence(recoverIt)}`;
    case "recovering":
      return `is being recovered. If no command or watcher is at work, ${recoverIt} again`;
    case "removed":
      return "is no longer a node of the cluster. Take its URL off the list";
    case "copied":
      return explainCopied(problem);
    case "disputed":
      return `lacks commits that it had acknowledged to this server, so it was restored, or this server has met two copies of it. If it was restored, ${recoverIt}. Otherwise correct the URLs and restart this server`;
    case "rival":
      return `and another node are from before and after a restore of the whole cluster, and would give the same IDs. Take one side off the list, or dismiss each old node with \`ticketd node remove OFFSET --force\`, by the offset that it held`;
    case "unconfirmed":
      return `has restarted and is not yet confirmed: it may have been restored to an earlier time. Give it 10 s. If no other node can write, bring one back, or run \`ticketd node resume ${offset ?? 0}\` if this one lost no commit. If it was restored, ${recoverIt}`;
    case "old-transaction":
      return explainOldRows(problem);
    case "old-membership":
      return `has the list of nodes in version ${problem.version}, behind the others. Run the node command that was cut short again`;
    case "other-membership":
      return `has a different list of nodes from the others. If no node command is running, stop one side and ${recoverIt}`;
    case "node-clock":
      return `has a clock that is ${describeSkew(problem.skewMs)} this machine's; Snowflake stops at ${CLOCK_TOLERANCE_MS / 1000} s of skew. Run NTP on every server and node`;
    case "server-clock":
      return "disagrees with this server's clock. Correct the one that is wrong";
  }
}

function explainOldRows({ holder, who, pid }: NodeProblem & { code: "old-transaction" }): string {
  const effect = "so old rows pile up and writes slow down";
  switch (holder) {
    case "transaction":
      return `has had a transaction open for long (${who}), ${effect}. End it, if need be with \`SELECT pg_terminate_backend(${pid})\``;
    case "standby":
      return `has a standby (${who}) whose hot_standby_feedback holds back vacuum, ${effect}. End the long query on that standby, or turn that setting off there`;
    case "slot":
      return `has a replication slot (${who}) that holds back vacuum, ${effect}. End the long query on its standby. If that standby is gone, run \`SELECT pg_drop_replication_slot('${who}')\``;
  }
}

function explainCopied({ offset, doubtedBy, doubts }: NodeProblem & { code: "copied" }): string {
  const [accusers, copies] = [doubtedBy?.join(", "), doubts?.join(", ")];
  if (accusers) {
    return (
      `is a copy, going by ${accusers}: another database has run as ${offset ? `the node at offset ${offset}` : "this node"} at the same time. ` +
      `Stop this one, or take it off the list. If this is the real one, take ${accusers} off the list instead`
    );
  }
  if (copies) {
    return `is not used beside ${copies}, which it knows to be a copy. Leave this node running, and take ${copies} off the list`;
  }
  return (
    "is one of two copies of a node that have run at the same time, or has served beside one. " +
    "Stop the copy, or take it off the list. If this goes on, restart the Postgres that remains, and any server that has met the other"
  );
}

function explainFenced(nodes: readonly FencedNode[], outage: Outage | undefined): string {
  const others = nodes.slice(1).map(({ address }) => address);
  const also =
    others.length > 0 ? `, and so ${others.length > 1 ? "are" : "is"} ${others.join(", ")}` : "";
  const offsets = [...new Set(nodes.map(({ offset }) => offset))].sort((a = 0, b = 0) => a - b);
  const cure = sentence(recover(offsets, outage));
  if (nodes.some(({ forgot }) => forgot))
    return `is fenced${also}: commits that it had acknowledged were lost. ${cure}`;
  const resume = `. If it is certain that no commit was lost, run \`ticketd node resume ${offsets.map((one) => one ?? "OFFSET").join(" ")}\` instead`;
  return `is fenced${also}: a restore, promotion or upgrade may have lost commits, so it gives no IDs. ${cure}${mayResume(outage) ? resume : ""}`;
}

/** The problem of a database that has this standing. */
export function problemOf(standing: Exclude<Standing, "active">, node: FencedNode): NodeProblem {
  const { address, offset } = node;
  return standing === "fenced"
    ? { code: standing, address, offset, nodes: [node] }
    : { code: standing, address, offset };
}

/** Tells each problem how the other nodes are. `inService` has the offsets that answer, and are not fenced. */
export function withOutage(
  problems: readonly NodeProblem[],
  members: readonly { offset: number }[],
  inService: readonly (number | undefined)[],
): NodeProblem[] {
  const fenced = problems.flatMap((one) =>
    one.code === "fenced" ? one.nodes.flatMap(({ offset }) => offset ?? []) : [],
  );
  const isUnwritable = (offset: number) =>
    problems.some((one) => one.code === "unwritable" && one.offset === offset);
  const offsets = members.map(({ offset }) => offset);
  const working = offsets.filter((offset) => inService.includes(offset) && !isUnwritable(offset));
  const outage = {
    working,
    fenced: offsets.filter((offset) => fenced.includes(offset) && !working.includes(offset)),
    away: offsets.filter((offset) => !fenced.includes(offset) && !working.includes(offset)),
  };
  return problems.map((problem) => ({ ...problem, outage }));
}
