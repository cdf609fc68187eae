// The third step of a round: answering the known keys, and numbering the rest.
import { quote, TicketdError } from "../../../../client/common/errors.js";
import type { Entry } from "../../protocol/ledger.js";
import type { Share } from "../../quorum/line.js";
import type { GaplessDefinition } from "./definition.js";
import type { ScopeView } from "./scope-view.js";
import type { AdvanceTask, AssignTask, Task } from "./tasks.js";

export interface Circumstances {
  /** With its current settings. */
  readonly definition: GaplessDefinition;
  readonly nowMs: number;
  /** An advance then stands for entries that were lost. */
  readonly closed: boolean;
}

export interface Numbering {
  /** The next batch. */
  readonly entries: readonly Entry[];
  /** Gives each task its result. It is to be called only once the batch is decided. */
  readonly answer: () => void;
}

export function numberShare(
  { scope, calls: tasks }: Share<Task>,
  view: ScopeView,
  { definition, nowMs, closed }: Circumstances,
): Numbering {
  const { byKey, highest } = view.knowledge();
  const entries: Entry[] = [];
  const highestIn = (period: string) => highest.get(period) ?? definition.start - 1n;

  const append = (task: AssignTask | AdvanceTask, kind: Entry["kind"], number: bigint) => {
    const { period, asker } = task;
    const key = task.type === "assign" ? task.key : "";
    const first = highestIn(period) + 1n;
    const entry = { kind, scope, period, first, number, key, atMs: nowMs, caller: asker.name };
    entries.push(entry);
    highest.set(period, number);
    return entry;
  };

  const assign = (task: AssignTask) => {
    const known = byKey.get(task.key);
    if (known && task.dateGiven && known.period !== task.period) return keyReused(known);
    if (known) return { ...known, repeated: !task.proposed };
    const number = highestIn(task.period) + 1n;
    if (number > definition.max) return exhausted(definition, task);
    const entry = append(task, "assigned", number);
    byKey.set(task.key, entry);
    task.proposed = true;
    return { ...entry, repeated: false };
  };

  const advance = (task: AdvanceTask) => {
    const { period, past } = task;
    task.before ??= highestIn(period);
    if (past > highestIn(period)) append(task, closed ? "lost" : "advanced", past);
    const before = past > task.before ? task.before : highestIn(period);
    return { scope, period, before, highest: highestIn(period) };
  };

  const answers = tasks.map((task) => {
    if (task.type === "assign") return task.settle.bind(task, assign(task));
    if (task.type === "advance") return task.settle.bind(task, advance(task));
    return task.settle.bind(task, view);
  });
  return { entries, answer: () => answers.forEach((answer) => answer()) };
}

function keyReused({ key, scope, number, period }: Entry): TicketdError {
  return new TicketdError(
    "KEY_REUSED",
    `key ${quote(key)} of scope ${quote(scope)} has number ${number} in the period that began on ${period}, ` +
      "and the date lies in another. A key has one number for good: give a new document a new key",
  );
}

function exhausted({ name, max }: GaplessDefinition, { scope, period }: AssignTask): TicketdError {
  return new TicketdError(
    "SEQUENCE_EXHAUSTED",
    `scope ${quote(scope)} of sequence "${name}" has reached its maximum, ${max}` +
      `${period && `, in the period that began on ${period}`}. ` +
      `Raise that with \`ticketd sequence update ${name} --max N\``,
  );
}
