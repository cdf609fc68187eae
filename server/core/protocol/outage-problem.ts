// `node recover` and `node remove --force` need every node that they do not name. So a cure names
// all that are out, and is not offered where it would be refused.

/** The offsets of a cluster's nodes, by how they are. */
export interface Outage {
  readonly working: readonly number[];
  readonly fenced: readonly number[];
  /** They do not answer, or cannot be written to. */
  readonly away: readonly number[];
}

type Offsets = readonly (number | undefined)[];

const nodesAt = (offsets: Offsets) =>
  `the ${offsets.length > 1 ? "nodes at offsets" : "node at offset"} ${offsets.join(", ")}`;
const areGone = (offsets: Offsets) => `${offsets.length > 1 ? "are" : "is"} gone for good`;

function recovery(inPlace: Offsets, replaced: Offsets): string {
  const targets = [
    ...new Set(inPlace.toSorted((a = 0, b = 0) => a - b).map((offset) => offset ?? "OFFSET")),
    ...replaced.map((offset) => `${offset ?? "OFFSET"}=URL`),
  ];
  const empty = replaced.length > 1 ? " with empty databases" : " with an empty database";
  return `\`ticketd node recover ${targets.join(" ")}\`${replaced.length > 0 ? empty : ""}`;
}

/** The clause that says how to recover these nodes where they are. */
export function recover(offsets: Offsets, outage: Outage | undefined): string {
  const inPlace = [...offsets, ...(outage?.fenced ?? [])];
  const away = outage?.away.filter((offset) => !offsets.includes(offset)) ?? [];
  if (away.length === 0) return `run ${recovery(inPlace, [])}`;
  if (outage?.working.every((offset) => offsets.includes(offset)))
    return `first bring back ${nodesAt(away)}. Without any other node, follow the runbook for the loss of every node`;
  const they = away.length > 1 ? "they" : "it";
  return `first bring back ${nodesAt(away)}. If ${they} ${areGone(away)}, run ${recovery(inPlace, away)}`;
}

/** Where no node works, `node resume` must hear from all: one that is away may know better. */
export function mayResume(outage: Outage | undefined): boolean {
  return !outage || outage.working.length > 0 || outage.away.length === 0;
}

/** The sentence for a node that does not answer. */
export function ifGone({ offset, outage }: { offset?: number; outage?: Outage }): string {
  if (outage?.working.length === 0)
    return "If no node can be brought back, follow the runbook for the loss of every node";
  const away = outage?.away ?? (offset ? [offset] : []);
  if (away.length === 0 || (offset && !away.includes(offset)))
    return "If it is gone for good, `ticketd node list` shows which offset to recover";
  const fenced = outage?.fenced ?? [];
  const remove = fenced.length > 0 ? "" : `\`ticketd node remove ${away.join(" ")} --force\`, or `;
  return `If ${away.length > 1 ? nodesAt(away) : "it"} ${areGone(away)}, run ${remove}${recovery(fenced, away)}`;
}

/** The sentence for a listed database that is no node. */
export function ifEmpty(outage: Outage | undefined): string {
  const { working = [], fenced = [], away = [] } = outage ?? {};
  if (working.length + fenced.length + away.length === 0)
    return "For a new cluster, run `ticketd init`. For one that exists, use `node add` or `node recover`";
  if (fenced.length + away.length === 0) return "To make it one, run `ticketd node add URL`";
  if (working.length === 0 || away.length === 0) return "See to the other nodes first";
  return `If it stands in for a lost node, run ${recovery(fenced, away)}`;
}
