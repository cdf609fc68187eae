// How the commands print a sequence, and what they say of it.
import { layoutOf, type SnowflakeLayout } from "../../../../client/codec/layout.js";
import { previewTemplate } from "../../../../client/codec/template/preview.js";
import type { Admin, Sequence } from "../../../../client/index.js";
import {
  grouped,
  printable,
  printJson,
  printLines,
  printTable,
  warn,
} from "../../output/output.js";
import { type Fields, PERIODS, settingsOf, strategyOf } from "./definition.js";

/** Beyond this, a date has no four-digit year, and may not fit a `Date`. */
const YEAR_10000_MS = Date.UTC(10_000, 0, 1);

export function show(sequence: Sequence, { json }: { json?: boolean }): Promise<void> {
  const fields = fieldsOf(sequence);
  return json ? printJson(fields) : printTable([], pairsOf(fields), (pair) => pair);
}

export async function showAndExplain(sequence: Sequence, flags: { json?: boolean }): Promise<void> {
  await show(sequence, flags);
  if (!flags.json) await printLines(["", ...explain(sequence).map(printable)]);
}

/** Its line in `sequence list`. */
export function rowOf(sequence: Sequence): string[] {
  const { name, template, retired } = sequence;
  const pairs = pairsOf({ ...stateOf(sequence), template, retired });
  return [name, strategyOf(sequence), pairs.map((pair) => pair.join("=")).join(" ")];
}

export function fieldsOf(sequence: Sequence): Fields {
  const { name, snowflake, autoIncrement, ceiling, effectiveHeadroom, retired, revision } =
    sequence;
  return {
    name,
    strategy: strategyOf(sequence),
    ...stateOf(sequence),
    ...(snowflake && { ends: endOf(layoutOf(snowflake)) }),
    ...(autoIncrement && { ceiling, effectiveHeadroom }),
    ...templateFields(sequence),
    retired,
    revision,
  };
}

function stateOf(sequence: Sequence): Fields {
  const { autoIncrement, ordered, highestMark, closed } = sequence;
  return { ...settingsOf(sequence), ...((autoIncrement ?? ordered) && { highestMark }), closed };
}

/** Tax rules limit the length of an invoice's number, so it is shown before any is printed. */
function templateFields(sequence: Sequence): Fields {
  const { template } = sequence;
  if (template === undefined) return {};
  const { sample, longest, hasScope } = previewTemplate(sequence);
  const length = `${[...new Intl.Segmenter().segment(longest)].length} characters`;
  return { template, sample, longest, longestHas: hasScope ? `${length} and the scope` : length };
}

function pairsOf(fields: Fields): string[][] {
  return Object.entries(fields).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, String(value)]],
  );
}

/** The last millisecond that the time bits hold. */
function endOf({ epochMs, bits, tickMs = 1 }: SnowflakeLayout): string | undefined {
  const lastMs = epochMs + 2 ** bits.time * tickMs - 1;
  return lastMs < YEAR_10000_MS ? new Date(lastMs).toISOString() : undefined;
}

/** What the fields mean for whoever runs it. */
function explain(sequence: Sequence): string[] {
  const { name, retired, snowflake, autoIncrement, ordered, gapless, highestMark } = sequence;
  if (retired) return [`It is retired. To bring it back: ticketd sequence retire ${name} --undo`];
  if (snowflake) return explainLayout(layoutOf(snowflake));
  if (autoIncrement) {
    // A server of the first release reports only the room that is left of it.
    const headroom = grouped(sequence.effectiveHeadroom ?? sequence.ceiling - highestMark);
    return [
      `The headroom is ${headroom}. While a node is down, up to that many values can be used.`,
      "The cost is that recovering a node makes the IDs jump by up to as many.",
      `To change it: ticketd sequence update ${name} --headroom N`,
    ];
  }
  const { start = 1n, dated } = ordered ?? gapless ?? {};
  const each = dated && `each ${PERIODS[dated.period] ?? "period"} in ${dated.zone ?? "UTC"}`;
  if (ordered) {
    const most = grouped(10 ** (dated?.digits ?? 6) - 1);
    const closing = [
      `It is CLOSED: a majority of its nodes was lost, so IDs above ${highestMark} may be in use.`,
      "Find the highest ID in your own data, add a margin, and run:",
      `  ticketd sequence advance ${name} --past ID --reopen`,
    ];
    return [
      "Its IDs rise in the order of their calls, on all servers. A race or a fault can leave a gap.",
      ...(each ? [`The counter starts at 1 ${each}, and ends at ${most}.`] : []),
      ...(sequence.closed ? closing : []),
    ];
  }
  if (!gapless) return [];
  const next = sequence.closed
    ? [
        "It is CLOSED: numbers may be in use that its ledger lacks.",
        "Export each document's scope, key and number from your own data, and run:",
        `  ticketd number import ${name} --file CSV --reopen`,
      ]
    : [`The same key always gets the same number: ticketd number assign ${name} --key KEY`];
  return [`Each scope counts from ${start} with no gaps${each ? `, ${each}` : ""}.`, ...next];
}

function explainLayout(layout: SnowflakeLayout): string[] {
  const end = endOf(layout);
  const rate = Math.floor((2 ** layout.bits.counter * 1000) / (layout.tickMs ?? 1));
  return [
    end
      ? `This layout ends on ${end.slice(0, 10)}: its time bits run out, and it gives no more IDs.`
      : "This layout lasts beyond the year 9999.",
    `Each server can give up to ${grouped(rate)} IDs a second.`,
  ];
}

/** What whoever has just created or changed it should think over. */
export async function warnAbout(
  { snowflake, ordered, gapless }: Sequence,
  admin: Admin,
): Promise<void> {
  // A server writes a list of several with a "-" or a ",".
  if (/^\d+$/.test(snowflake?.workers ?? "")) {
    warn(
      "this sequence has one worker number. Only one server can serve it at a time, through one " +
        "node, so it has no failover, and a restart stops it for up to its max-window. Give it " +
        "several, with --workers or with worker bits in --bits",
    );
  }
  if (!ordered && !gapless) return;
  // The sequence is there by now, so a failure of this call must not fail the command.
  const { nodes = [] } = (await admin.getStatus().catch(() => undefined)) ?? {};
  const count = new Set(nodes.map(({ offset }) => offset).filter(Boolean)).size;
  if (count === 0 || count >= 3) return;
  warn(
    `${ordered ? "an ordered" : "a gapless"} sequence needs a majority of the nodes. This cluster has ` +
      (count === 1 ? "one, so while it" : "two, so while either") +
      " is down, every call of this sequence fails at once: there is no failover, and no " +
      "reserve. Three nodes survive the loss of one; add with `ticketd node add`",
  );
}
