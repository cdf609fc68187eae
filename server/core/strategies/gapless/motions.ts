// What a round proposes in one scope, and what it answers once that is decided.
import { TicketdError } from "../../../../client/common/errors.js";
import { type Batch, comparePlaces, isUnpromised, type Proposal } from "../../protocol/ledger.js";
import type { Share } from "../../quorum/line.js";
import { type Circumstances, Draft } from "./draft.js";
import type { ScopeView } from "./scope-view.js";
import { type Assignment, questionOf, type Result, type Task } from "./tasks.js";

export interface Motion {
  readonly scope: string;
  /** Without one, the results hold as they are. */
  readonly proposes?: Pick<Proposal, "batch" | "previous">;
  readonly results: ReadonlyMap<Task, Result>;
}

/** After a promise. */
export function motionOn(view: ScopeView, share: Share<Task>, now: Circumstances): Motion {
  const { scope, calls } = share;
  const unfinished = view.unfinished();
  if (unfinished) return finishing(unfinished, view, share);
  const draft = new Draft(view, now);
  const results = new Map(calls.map((task) => [task, resultOf(task, draft, view)]));
  // A voided proposal is replaced even by an empty batch, so that it is not left unsettled.
  if (draft.entries.length === 0 && !view.voided) {
    // A node that has not answered may hold an unpromised proposal. A higher ballot replaces that.
    const again = calls.some(({ doubted }) => doubted) ? view.last : undefined;
    return { scope, proposes: again && { batch: again.batch, previous: again.previous }, results };
  }
  const batch = { index: view.lastIndex() + 1, entries: draft.entries };
  const previous = view.last?.batch.entries.length ? view.last.batch : undefined;
  return { scope, proposes: { batch, previous }, results };
}

/**
 * With no promise, from the scope's last batch alone. It takes the keys for new, and the nodes refuse it if
 * one is not. Nothing, unless that batch tells every call its number.
 */
export function motionAfter(
  previous: Batch,
  { scope, calls }: Share<Task>,
  now: Circumstances,
): Motion | undefined {
  const last = previous.entries.at(-1);
  if (!last?.key || last.imported) return undefined;
  if (last.number + BigInt(calls.length) > now.definition.max) return undefined;
  const draft = new Draft({ lost: () => [], entries: () => [...previous.entries] }, now);
  const isNext = (task: Task): task is Task & Assignment =>
    task.type === "assign" && task.period === last.period && !draft.entryOf(task.key);
  if (!calls.every(isNext)) return undefined;
  const results = new Map(calls.map((task) => [task, assign(task, draft)]));
  const batch = { index: previous.index + 1, entries: draft.entries };
  doubt(batch, calls);
  return { scope, proposes: { batch, previous }, results };
}

/** Its caller may have had an answer. The tasks that write start over, with a new ballot. */
function finishing(unfinished: Proposal, view: ScopeView, { scope, calls }: Share<Task>): Motion {
  const { ballot, batch, previous } = unfinished;
  if (previous && isUnpromised(ballot)) {
    const asked = new Set(questionOf(scope, calls).keys);
    if (!batch.entries.every(({ key }) => asked.has(key))) {
      doubt(batch, calls);
      return { scope, results: new Map() };
    }
    if (view.refutes(unfinished))
      return { scope, proposes: { batch: previous }, results: new Map() };
  }
  const looks = calls.filter(({ type }) => type === "look");
  return {
    scope,
    proposes: { batch, previous },
    results: new Map(looks.map((look) => [look, view])),
  };
}

function doubt(batch: Batch, [first]: readonly Task[]): void {
  if (first) first.doubted = batch;
}

function resultOf(task: Task, draft: Draft, view: ScopeView): Result {
  if (task.type === "look") return view;
  if (task.type === "advance") return draft.advance(task, task.asker.name);
  if (task.type === "import") return draft.import(task, task.asker.name);
  return assign(task, draft);
}

function assign(task: Task & Assignment, draft: Draft): Result {
  const before = draft.entries.length;
  const entry = draft.assign(task, task.asker.name);
  if (entry instanceof TicketdError) return entry;
  if (draft.entries.length > before) (task.proposed ??= []).push(entry);
  const isOwn = task.proposed?.some(
    (own) => own.atMs === entry.atMs && comparePlaces(own, entry) === 0,
  );
  return { ...entry, repeated: !isOwn };
}
