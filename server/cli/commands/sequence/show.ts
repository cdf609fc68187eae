// `sequence list` and `sequence show`, and how the other commands print a sequence.
import type { Command } from "commander";
import { previewTemplate } from "../../../../client/codec/template/preview.js";
import type { Admin, Sequence } from "../../../../client/index.js";
import { withClient, withConnectFlags } from "../../input/connect.js";
import { withSequence } from "../../input/suggest.js";
import { printable, printJson, printLines, printTable, warn } from "../../output/output.js";
import { type SequenceFlags, subcommand } from "./flags.js";
import { strategyOf } from "./strategies.js";
import type { Fields } from "./strategy.js";

export function addList(sequence: Command): void {
  const command = subcommand(sequence, "list", "list the sequences", "list", "list --all --json");
  command.option("--all", "list the retired ones too");
  withConnectFlags(command).action((flags: SequenceFlags & { all?: boolean }) =>
    withClient(flags, async ({ admin }) => {
      const all = await admin.listSequences({ includeRetired: flags.all });
      if (flags.json) return printJson(all.map(fieldsOf));
      await printTable(["NAME", "STRATEGY", "DETAILS"], all.map(rowOf));
    }),
  );
}

export function addShow(sequence: Command): void {
  const command = subcommand(
    sequence,
    "show <name>",
    "show one sequence",
    "show orders",
    "show customers --secret > customers.key",
  ).option("--secret", "print the key of its template's secret, which needs an admin");
  withConnectFlags(command).action((name: string, flags: SequenceFlags & { secret?: boolean }) =>
    withSequence(name, flags, async ({ admin }) => {
      const sequence = await admin.getSequence(name);
      if (!flags.secret) return showAndExplain(sequence, flags);
      const key = await admin.getSecret(name);
      if (!key) throw new Error(`sequence "${name}" has no template with a secret`);
      const secret = Buffer.from(key).toString("hex");
      await (flags.json ? printJson({ ...fieldsOf(sequence), secret }) : printLines([secret]));
    }),
  );
}

export function show(sequence: Sequence, { json }: SequenceFlags): Promise<void> {
  const fields = fieldsOf(sequence);
  return json ? printJson(fields) : printTable([], pairsOf(fields));
}

export async function showAndExplain(sequence: Sequence, flags: SequenceFlags): Promise<void> {
  await show(sequence, flags);
  if (flags.json) return;
  const lines = sequence.retired
    ? [`It is retired. To bring it back: ticketd sequence retire ${sequence.name} --undo`]
    : (strategyOf(sequence)[1]?.explain(sequence) ?? []);
  await printLines(["", ...lines.map(printable)]);
}

export async function warnAbout(sequence: Sequence, admin: Admin): Promise<void> {
  const [, strategy] = strategyOf(sequence);
  for (const warning of (await strategy?.warnings?.(sequence, admin)) ?? []) warn(warning);
}

function fieldsOf(sequence: Sequence): Fields {
  const { name, retired, revision } = sequence;
  const [strategyName, strategy] = strategyOf(sequence);
  const own = { ...strategy?.fields(sequence), ...strategy?.moreFields(sequence) };
  return { name, strategy: strategyName, ...own, ...templateFields(sequence), retired, revision };
}

/** Tax rules limit the length of an invoice's number, so it is shown before any is printed. */
function templateFields(sequence: Sequence): Fields {
  const { template } = sequence;
  if (template === undefined) return {};
  const { sample, longest, hasScope } = previewTemplate(sequence);
  const length = `${[...new Intl.Segmenter().segment(longest)].length} characters`;
  return { template, sample, longest, longestHas: hasScope ? `${length} and the scope` : length };
}

function rowOf(sequence: Sequence): string[] {
  const [strategyName, strategy] = strategyOf(sequence);
  const { template, retired } = sequence;
  const pairs = pairsOf({ ...strategy?.fields(sequence), template, retired });
  return [sequence.name, strategyName, pairs.map((pair) => pair.join("=")).join(" ")];
}

function pairsOf(fields: Fields): string[][] {
  return Object.entries(fields).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, String(value)]],
  );
}
