// What is wrong with a database, as data, and its cause and cure in words, for servers and commands.
import { CLOCK_TOLERANCE_MS, describeSkew } from "./clock.js";
import type { Standing } from "./standing.js";

export type NodeProblem = { readonly address: string; readonly offset?: number | undefined } & (
  | { readonly code: Exclude<Standing, "active" | "fenced"> }
  | {
      readonly code:
        "duplicate" | "unasked" | "slow" | "unconfirmed" | "names-held" | "no-url" | "torn-pages";
    }
  | { readonly code: "other-membership" }
  | { readonly code: "old-membership" | "schema-behind"; readonly version: number }
  | { readonly code: "down" | "unwritable"; readonly why: string }
  /** All that are fenced, since a command that names only some of them is refused. */
  | { readonly code: "fenced"; readonly nodes: readonly FencedNode[] }
  | { readonly code: "forgetful"; readonly sequence: string; readonly mark: bigint }
  | { readonly code: "old-transaction"; readonly pid: number; readonly who: string }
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
    return `no URL reaches the node at offset ${offset ?? 0}, which creating sequences and raising ceilings need. Add it to --db or --db-file. ${ifGone(offset)}`;
  }
  if (problem.code === "names-held") return explain(problem);
  if (problem.code !== "server-clock") return `node ${address} ${explain(problem)}`;
  const effect = problem.steady
    ? "IDs keep to the monotonic clock"
    : "no Snowflake IDs are served until one node agrees";
  return `this server's wall clock is out of line, ${describeSkew(problem.skewMs)} node ${address}; ${effect}. Correct the clock that is wrong`;
}

const TRUST = (offset: number | undefined) =>
  `If its storage keeps every commit, vouch for it with ${offset ? `\`ticketd node trust ${offset}\`` : "--trust-storage as it joins"}`;

function ifGone(offset: number | undefined): string {
  return offset
    ? `If it is gone for good, run \`ticketd node remove ${offset} --force\`, or \`ticketd node recover ${offset}=URL\` with an empty database`
    : "If it is gone for good, `ticketd node list` shows which offset to recover";
}

/** Worded to follow the node's address. */
export function explain(problem: NodeProblem): string {
  const { offset } = problem;
  switch (problem.code) {
    case "down":
      return `does not answer (${problem.why}). Start it, or correct its URL. ${ifGone(offset)}`;
    case "no-url":
      return "has no URL on the list";
    case "names-held":
      return "new names are held, as a recovery with no survivor may have lost sequences. Create each lost one again with --past, and then run `ticketd sequence allow-new`";
    case "duplicate":
      return "is listed twice. Take one of its URLs off the list";
    case "unasked":
      return "has not been asked since the membership changed. Look again in a few seconds";
    case "slow":
      return "is slow to write, so other nodes are asked first. Look at its disk, locks and standbys";
    case "unwritable":
      return `cannot write (${problem.why}). Make it writable: look at its disk, locks, standbys and default_transaction_read_only`;
    case "joining":
      return "has not finished joining. If no `ticketd init`, `node add` or `node recover` is under way, run the one that was cut short again";
    case "leaving":
      return `is half removed and reserves nothing. Run \`ticketd node remove ${offset ?? 0}\` again`;
    case "standby":
      return `is a standby in recovery. Use the primary, or promote it${offset ? ` and run \`ticketd node recover ${offset}\`` : ""}`;
    case "no-fsync":
      return `has fsync=off, so a crash could lose reservations. Set fsync=on. ${TRUST(offset)}`;
    case "no-timeline":
      return `refuses pg_current_wal_lsn() or pg_walfile_name(), so a promotion would go unseen. Allow both. ${TRUST(offset)}`;
    case "torn-pages":
      return "has full_page_writes=off, so a power cut could corrupt its marks. Set it to on";
    case "old-schema":
      return "has an older schema than this release needs. Run `ticketd migrate`";
    case "schema-behind":
      return `has schema version ${problem.version}, behind another node. Run \`ticketd migrate\` of the newest release`;
    case "new-schema":
      return "has a newer schema than this release can use. Upgrade ticketd";
    case "empty":
      return "is not a ticketd node. Run `ticketd init` for a new cluster, `ticketd node add` to grow one, or `ticketd node recover` if it stands in for a lost node";
    case "foreign":
      return "belongs to another cluster. Correct the URL or take it off the list";
    case "fenced":
      return explainFenced(problem.nodes);
    case "forgetful":
      return `has lost commits: a peer knows that it reserved up to ${problem.mark} of sequence "${problem.sequence}", and it does not. Run \`ticketd node recover ${offset ?? 0}\``;
    case "recovering":
      return `is being recovered. If no command or watcher is at work, run \`ticketd node recover ${offset ?? 0}\` again`;
    case "removed":
      return "is no longer a node of the cluster. Take its URL off the list";
    case "copied":
      return (
        "is one of two copies of a node that have run at the same time, or has served beside one. " +
        "Stop the copy, or take it off the list. If this goes on, restart the Postgres that remains, and any server that has met the other"
      );
    case "disputed":
      return `lacks marks that it seemed to acknowledge to this server, so it was restored, or this server has met two copies of it. If it was restored, run \`ticketd node recover ${offset ?? 0}\`. Otherwise correct the URLs and restart this server`;
    case "rival":
      return `is active in one lineage, and another node in another: the cluster was recovered with no survivor, and old nodes still run. Take one side off the list, or dismiss the old node at an offset with \`ticketd node remove ${offset ?? 0} --force\``;
    case "unconfirmed":
      return `has restarted and is not yet confirmed, so it may have been rewound. Give it 10 s. If no other node answers, start one; or run \`ticketd node resume ${offset ?? 0}\` if it lost no commit, or \`ticketd node recover ${offset ?? 0}\` if it was restored`;
    case "old-transaction":
      return `has had a transaction open for long (${problem.who}), so old rows pile up and writes slow down. End it, if need be with \`SELECT pg_terminate_backend(${problem.pid})\``;
    case "old-membership":
      return `has membership version ${problem.version}, behind the others. Run the node command that was cut short again`;
    case "other-membership":
      return `has a different membership from the others. If no node command is running, stop one side and run \`ticketd node recover ${offset ?? 0}\``;
    case "node-clock":
      return `has a clock that is ${describeSkew(problem.skewMs)} this machine's; Snowflake stops at ${CLOCK_TOLERANCE_MS / 1000} s of skew. Run NTP on every server and node`;
    case "server-clock":
      return "disagrees with this server's clock. Correct the one that is wrong";
  }
}

function explainFenced(nodes: readonly FencedNode[]): string {
  const others = nodes.slice(1).map(({ address }) => address);
  const also =
    others.length > 0 ? `, and so ${others.length > 1 ? "are" : "is"} ${others.join(", ")}` : "";
  const offsets = [...new Set(nodes.map(({ offset }) => offset ?? "OFFSET"))].join(" ");
  const recover = `Run \`ticketd node recover ${offsets}\``;
  return nodes.some(({ forgot }) => forgot)
    ? `is fenced${also}: marks that had been committed were lost. ${recover}`
    : `is fenced${also}: a restore, promotion or upgrade may have lost marks. ${recover}, or ` +
        `\`ticketd node resume ${offsets}\` if it is certain that no commit was lost`;
}

/** The problem of a database that has this standing. */
export function problemOf(standing: Exclude<Standing, "active">, node: FencedNode): NodeProblem {
  const { address, offset } = node;
  return standing === "fenced"
    ? { code: standing, address, offset, nodes: [node] }
    : { code: standing, address, offset };
}
