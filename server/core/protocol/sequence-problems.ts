// All that can be wrong with a sequence: the figures of each problem, and its words with the cure.
import { quote } from "../../../client/common/errors.js";
import type { Reason } from "../../../client/common/reasons.js";

type Words<Figures> = (figures: Figures & { readonly sequence: string }) => string;

/** The sequence can get no further IDs, and a call that needs some fails with `reason`. */
function blocking<Figures = object>(reason: Reason, words: Words<Figures>) {
  return { severity: "blocking" as const, reason, words };
}

/** It serves, and needs an operator. */
function warning<Figures = object>(words: Words<Figures>) {
  return { severity: "warning" as const, reason: undefined, words };
}

const timeOf = (ms: number) => new Date(ms).toISOString();
const raiseMax = (sequence: string) => `\`ticketd sequence update ${sequence} --max N\``;
/** Someone's text as one argument of a command. */
export const shellWord = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
/** A caller chose it, and between backticks it would pass for a cure. */
const quotedScope = (scope: string) => quote(scope).replaceAll("`", "\\u0060");
const MORE_DIGITS = "For more, create a sequence with more --digits";

export const SEQUENCE_PROBLEMS = {
  "no-node": blocking("NO_NODE", (p) => `no node can give more IDs of sequence "${p.sequence}"`),
  "no-majority": blocking<{ majority: number; seats: number }>(
    "NO_MAJORITY",
    (p) =>
      `sequence "${p.sequence}" gives no IDs: it needs ${p.majority} of ${p.seats} nodes to take writes`,
  ),
  closed: blocking(
    "SEQUENCE_CLOSED",
    ({ sequence }) =>
      `sequence "${sequence}" is closed: it lost a majority of its nodes, so none knows its highest ID. ` +
      `Stop those nodes, find the highest ID in use, and run \`ticketd sequence advance ${sequence} --past ID --reopen\``,
  ),
  "scopes-closed": blocking(
    "SEQUENCE_CLOSED",
    ({ sequence }) =>
      `sequence "${sequence}" is closed: it was lost, or a majority of its nodes was, so none knows its highest numbers. ` +
      "Stop the old nodes, export the application's keys and numbers, and run " +
      `\`ticketd number import ${sequence} --file CSV --reopen\`. With only each scope's highest number, run ` +
      `\`ticketd number advance ${sequence} --file CSV --reopen\``,
  ),
  "clocks-disagree": blocking(
    "CLOCK_OUT_OF_LINE",
    (p) =>
      `sequence "${p.sequence}" needs the time, and the clocks disagree. Run NTP on every server ` +
      "and node, and restart a server whose clock was ahead",
  ),
  exhausted: blocking<{ max: bigint; left: bigint }>(
    "SEQUENCE_EXHAUSTED",
    ({ sequence, max, left }) =>
      `sequence "${sequence}" ${left > 0n ? `has only ${left} IDs left for this server below` : "has reached"} ` +
      `its maximum, ${max}. Raise that with ${raiseMax(sequence)}`,
  ),
  "scope-full": blocking<{ scope: string; max: bigint }>(
    "SEQUENCE_EXHAUSTED",
    ({ sequence, scope, max }) =>
      `scope ${quotedScope(scope)} of sequence "${sequence}" has reached the maximum, ${max}. ` +
      `Raise that with ${raiseMax(sequence)}`,
  ),
  "lowering-unfinished": blocking(
    "CEILING_REACHED",
    ({ sequence }) =>
      `sequence "${sequence}" is paused, because the lowering of its ceiling was cut short. ` +
      "With every node up, run `ticketd migrate` again",
  ),
  "period-exhausted": blocking<{ date: number; left: bigint; endMs: number }>(
    "SEQUENCE_EXHAUSTED",
    (p) =>
      `sequence "${p.sequence}" has ${p.left} numbers left for ${p.date}. ` +
      `The next ones begin at ${timeOf(p.endMs)}. ${MORE_DIGITS}`,
  ),
  "time-exhausted": blocking<{ lastMs: number }>(
    "SEQUENCE_EXHAUSTED",
    (p) =>
      `the time bits of sequence "${p.sequence}" end at ${timeOf(p.lastMs)}. Create a sequence with more room`,
  ),
  "ceiling-reached": blocking<{ missing: readonly number[] }>(
    "CEILING_REACHED",
    (p) =>
      `sequence "${p.sequence}" has reached its ceiling, which only all nodes together can raise. ` +
      completeTheNodes(p),
  ),
  "workers-closed": blocking<{ untilMs: number }>(
    "NO_FREE_WORKER",
    (p) =>
      `every worker number of sequence "${p.sequence}" is closed after a recovery, until ${timeOf(p.untilMs)}. ` +
      "A server that holds none gives no ID before then",
  ),
  "workers-held": blocking<{ windowMs: number }>(
    "NO_FREE_WORKER",
    (p) =>
      `no worker number of sequence "${p.sequence}" is free: running servers hold them, or stopped ones ` +
      `which let go of them within ${p.windowMs / 1000} s. Wait, run fewer servers, or use a layout with more numbers`,
  ),
  "workers-away": blocking(
    "NO_FREE_WORKER",
    ({ sequence }) =>
      `no worker number of sequence "${sequence}" belongs to a node that can grant it. ` +
      `Bring that node back, or run \`ticketd sequence update ${sequence} --workers LIST\``,
  ),
  "workers-elsewhere": blocking<{ datacenter: number; datacenters: number }>(
    "NO_FREE_WORKER",
    (p) =>
      `no worker number of sequence "${p.sequence}" is free: it has none in this server's ` +
      `--datacenter ${p.datacenter} (its layout holds datacenters 0 to ${p.datacenters - 1})`,
  ),
  "majority-beyond-clocks": blocking<{ offsets: readonly number[] }>(
    "CLOCK_OUT_OF_LINE",
    (p) =>
      `sequence "${p.sequence}" gives no IDs: too many nodes (offsets ${p.offsets.join(", ")}) hold a date ` +
      "that the clocks have not reached. Bring back any node that is away. If most hold it, IDs of " +
      "that date may be in use: wait for it, or move callers to a new sequence",
  ),
  "server-failed": blocking<{ cause: string }>(
    "INTERNAL",
    (p) => `sequence "${p.sequence}" cannot be served: ${p.cause}`,
  ),

  "range-low": warning<{ max: bigint }>(
    ({ sequence, max }) =>
      `sequence "${sequence}" has under a tenth of its range left, up to ${max}. ` +
      `Raise it with ${raiseMax(sequence)}, or run \`ticketd sequence retire ${sequence}\``,
  ),
  "period-low": warning<{ date: number }>(
    (p) =>
      `sequence "${p.sequence}" has under a tenth of its numbers for ${p.date} left. ${MORE_DIGITS}`,
  ),
  "time-low": warning<{ lastMs: number }>(
    (p) =>
      `the time bits of sequence "${p.sequence}" run out on ${timeOf(p.lastMs)}. ` +
      "Create a sequence with more room and move callers to it",
  ),
  "ceiling-near": warning<{ ceiling: bigint; missing: readonly number[] }>(
    (p) =>
      `sequence "${p.sequence}" is close to its ceiling, ${p.ceiling}, which only all nodes ` +
      `together can raise. ${completeTheNodes(p)}`,
  ),
  "ceiling-far": warning<{ ceiling: bigint; highest: bigint }>(
    ({ sequence, ceiling, highest }) =>
      `the loss of a node would make sequence "${sequence}" skip over a quarter of its range, from ` +
      `${highest} to its ceiling, ${ceiling}. With every node up, \`ticketd migrate\` lowers that. It ` +
      `cannot once a node has been forced out: then make room with ${raiseMax(sequence)}`,
  ),
  "seats-empty": warning<{ majority: number; seats: number; empty: number }>(
    (p) =>
      `sequence "${p.sequence}" needs ${p.majority} nodes, as ${p.empty} of ${p.seats} that count ` +
      "towards a majority are gone. Run the `node recover` or `node remove` command that was cut short again",
  ),
  "workers-few": warning<{ free: number; total: number }>(
    (p) =>
      `sequence "${p.sequence}" has ${p.free} of ${p.total} worker numbers free. Run fewer servers, ` +
      "restart them less often, add nodes at vacant offsets, or move to a layout with more numbers",
  ),
  "workers-on-one-node": warning<{ offset: number }>(
    ({ sequence, offset }) =>
      `all worker numbers of sequence "${sequence}" belong to offset ${offset}, so it stops when ` +
      `that node does. Span more offsets, with \`ticketd sequence update ${sequence} --workers LIST\``,
  ),
  "mark-beyond-clocks": warning<{ offset: number; mark: bigint }>(
    ({ sequence, offset, mark }) =>
      `the node at offset ${offset} holds ${mark} of sequence "${sequence}", a date that the clocks ` +
      "have not reached, so it grants none of its IDs. Correct any clock that is wrong, and with " +
      `every node up, run \`ticketd node recover ${offset}=URL\` with an empty database`,
  ),
  "template-unfinished": warning<{ template: string }>(
    ({ sequence, template }) =>
      `the template of sequence "${sequence}" is not in use yet, as adding it was cut short. ` +
      `Run \`ticketd sequence update ${sequence} --template ${shellWord(template)}\``,
  ),
  "creation-unfinished": warning<{ address: string; flags: string }>(
    ({ sequence, address, flags }) =>
      `the creation of sequence "${sequence}" is unfinished on ${address}. ` +
      `Run \`ticketd sequence create ${sequence} ${flags}\``,
  ),
  "definition-differs": warning<{ address: string; offset: number }>(
    (p) =>
      `${p.address} has another definition of sequence "${p.sequence}". If that node is the one ` +
      `that is wrong, run \`ticketd node recover ${p.offset}=URL\` with an empty database`,
  ),
  "update-unfinished": warning<{ address: string; command: string }>(
    ({ sequence, address, command }) =>
      `an update of sequence "${sequence}" has not reached ${address}. ` +
      `Run \`ticketd sequence ${command}\``,
  ),
};

function completeTheNodes(p: { sequence: string; missing: readonly number[] }): string {
  return p.missing.length > 0
    ? `Bring the missing node back, or run \`ticketd node remove ${p.missing.join(" ")} --force\``
    : `Give every server every URL, and run \`ticketd sequence advance ${p.sequence} --past 0\``;
}
