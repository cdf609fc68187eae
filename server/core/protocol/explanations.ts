// Why a database is not in service, and the cure, in the same words for servers and for commands.
import type { Standing } from "./standing.js";

const TRUST =
  "If its storage keeps every commit, vouch for it with `ticketd node trust`, or with --trust-storage as it joins";

/** Worded to follow the node's address. */
export function explain(standing: Standing, offset: number | undefined, forgot = false): string {
  const at = offset ?? "OFFSET";
  switch (standing) {
    case "active":
      return "is active";
    case "joining":
      return "has not finished joining. If no `ticketd init`, `node add` or `node recover` is under way, run the one that was cut short again";
    case "leaving":
      return `is half removed and reserves nothing. Run \`ticketd node remove ${at}\` again`;
    case "standby":
      return `is a standby in recovery. Use the primary, or promote it and run \`ticketd node recover ${at}=URL\``;
    case "no-fsync":
      return `has fsync=off, so a crash could lose reservations. Set fsync=on. ${TRUST}`;
    case "no-timeline":
      return `refuses pg_current_wal_lsn() or pg_walfile_name(), so a promotion would go unseen. Allow both. ${TRUST}`;
    case "old-schema":
      return "has an older schema than this release needs. Run `ticketd migrate`";
    case "new-schema":
      return "has a newer schema than this release can use. Upgrade ticketd";
    case "empty":
      return "is not a ticketd node. Run `ticketd init` for a new cluster, `ticketd node add` to grow one, or `ticketd node recover OFFSET=URL` if it stands in for a lost node";
    case "foreign":
      return "belongs to another cluster. Correct the URL or take it off the list";
    case "fenced":
      return `is fenced: ${whyFenced([{ offset, forgot }])}`;
    case "recovering":
      return `is being recovered. If no command or watcher is at work, run \`ticketd node recover ${at}=URL\` again`;
    case "removed":
      return "is no longer a node of the cluster. Take its URL off the list";
    case "copied":
      return "has the same node id as another running database, so one is a copy. Stop the copy and take it off the list";
  }
}

export interface FencedNode {
  readonly address: string;
  readonly offset: number | undefined;
  readonly forgot: boolean | undefined;
}

/** One sentence for all, since a command that names only some of them is refused. */
export function explainFenced(nodes: readonly FencedNode[]): string[] {
  const [first, ...others] = nodes.map(({ address }) => address);
  if (first === undefined) return [];
  const also =
    others.length > 0 ? `, and so ${others.length > 1 ? "are" : "is"} ${others.join(", ")}` : "";
  return [`${first} is fenced${also}: ${whyFenced(nodes)}`];
}

function whyFenced(nodes: readonly Omit<FencedNode, "address">[]): string {
  const offsets = [...new Set(nodes.map(({ offset }) => offset ?? "OFFSET"))];
  const recover = `Run \`ticketd node recover ${offsets.map((at) => `${at}=URL`).join(" ")}\``;
  if (nodes.some(({ forgot }) => forgot))
    return `marks that had been committed were lost. ${recover}`;
  return (
    `a restore, promotion or upgrade may have lost marks. ${recover}, or ` +
    `\`ticketd node resume ${offsets.join(" ")}\` if it is certain that no commit was lost`
  );
}

export function explainUnwritable(why: string): string {
  return `cannot write (${why}). Make it writable: look at its disk, locks, standbys and default_transaction_read_only`;
}

export const READ_ONLY = "it is read-only";
