// Giving one node what others hold of a gapless sequence: for joins, removals, `resume` and levelling.
import type {
  BatchRange,
  Cursor,
  LedgerCopy,
  LedgerRequest,
  LedgerState,
  ScopeHead,
} from "../../protocol/acceptor.js";
import { scopeAfter } from "../../protocol/ledger.js";
import { type Membership, memberWithId } from "../../protocol/membership.js";
import type { Answer, Node, NodeLink, Refusal } from "../../protocol/node.js";
import type { SequenceRecord } from "../../protocol/records.js";

/** These bound the memory of a copy, and how long it keeps the target's rounds waiting. */
const PAGE_SCOPES = 500;
const PAGE_ENTRIES = 2000;

export interface Copying {
  readonly sources: readonly NodeLink[];
  readonly target: NodeLink;
  readonly membership: Membership;
}

interface Holder {
  readonly link: NodeLink;
  readonly state: LedgerState;
}

/** Two nodes, and what every read and write between them names. */
interface Route {
  readonly source: NodeLink;
  readonly target: NodeLink;
  readonly request: LedgerRequest;
  readonly write: LedgerCopy;
}

class Refused extends Error {}

function granted<T extends object>(answer: T | Refusal<string>): T {
  if ("refused" in answer) throw new Refused(answer.refused);
  return answer;
}

async function read<T extends object>(link: NodeLink, statement: (node: Node) => Answer<T>) {
  return granted<T>(await link.read(statement));
}

async function store(target: NodeLink, copy: LedgerCopy): Promise<void> {
  granted(await target.write((node) => node.copyLedger(copy)));
}

async function stateOf(link: NodeLink, request: LedgerRequest): Promise<LedgerState | null> {
  return (await read(link, (node) => node.describeLedger(request))).state;
}

/**
 * Copies all that the sources held when it began, while rounds go on. Returns false if a node
 * refused. Run again, it sends no entry twice.
 */
export async function copyLedger(record: SequenceRecord, copying: Copying): Promise<boolean> {
  try {
    await copyAll(record, copying);
    return true;
  } catch (error) {
    if (error instanceof Refused) return false;
    throw error;
  }
}

async function copyAll({ definition }: SequenceRecord, { sources, target, membership }: Copying) {
  const request = { membership, definition };
  let own = await stateOf(target, request);
  if (!own) throw new Refused("definition");
  const holders: Holder[] = [];
  for (const link of sources) {
    const state = await stateOf(link, request);
    if (state) holders.push({ link, state });
  }
  const era = eraToKeep(membership, [own, ...holders.map(({ state }) => state)]);
  const write = { ...request, instance: own.instance, era };
  if (own.joining && own.era !== era) {
    const dropSome = async () =>
      granted<{ finished: boolean }>(await target.write((node) => node.dropLedger(write)));
    while (!(await dropSome()).finished);
    own = { ...own, cursors: {}, highestPromise: "" };
  }
  for (const source of holders) {
    const { nodeId, joining, era: sourceEra } = source.state;
    const isMember = !joining && memberWithId(membership, nodeId);
    if (isMember && sourceEra > closingOf(membership)) throw new Refused("membership");
    if (!isMember && sourceEra !== era) continue;
    await copyFrom(source, { link: target, state: own }, { ...write, era: sourceEra });
  }
}

function closingOf(membership: Membership): number {
  return membership.orderedClosedVersion ?? 0;
}

/**
 * A backup may hold entries that a closing gave up as lost, whose keys and numbers have been used
 * since. So a database that is no member counts only if it is of the last closing. The recovery
 * that itself closes the sequence takes the latest ledgers that it is shown.
 */
function eraToKeep(membership: Membership, states: readonly LedgerState[]): number {
  const closing = closingOf(membership);
  if (membership.version !== closing + 1) return closing;
  return Math.max(0, ...states.map(({ era }) => era).filter((era) => era <= closing));
}

async function copyFrom(source: Holder, target: Holder, write: LedgerCopy): Promise<void> {
  const { nodeId, instance, end, highestPromise } = source.state;
  const { membership, definition } = write;
  const request = { membership, definition };
  const cursor = target.state.cursors[nodeId];
  const isLevel = end?.stamp === cursor?.stamp && end?.instance === cursor?.instance;
  if (isLevel && highestPromise <= target.state.highestPromise) return;
  if (end && !isLevel) {
    for await (const heads of changedHeads(source.link, request, cursor, end)) {
      await copyScopes(heads, { source: source.link, target: target.link, request, write });
    }
  }
  // It may have been rewound in between.
  if ((await stateOf(source.link, request))?.instance !== instance) throw new Refused("restarted");
  const cursors = end && { [nodeId]: end };
  await store(target.link, { ...write, promise: highestPromise, cursors });
}

/** The scopes that were written between two cursors, or all if the journal no longer tells. */
async function* changedHeads(
  link: NodeLink,
  request: LedgerRequest,
  since: Cursor | undefined,
  end: Cursor,
): AsyncGenerator<readonly ScopeHead[]> {
  const limit = PAGE_SCOPES;
  const journalAfter = (after: Cursor) =>
    read(link, (node) => node.readJournal({ ...request, after, limit }));
  for (let after = since; after;) {
    const { page } = await journalAfter(after);
    if (!page) break;
    yield (await read(link, (node) => node.readHeads({ ...request, scopes: page.scopes }))).heads;
    if (page.end.stamp >= end.stamp || page.scopes.length === 0) return;
    after = page.end;
  }
  for (let from = ""; ;) {
    const { heads } = await read(link, (node) => node.readHeads({ ...request, from, limit }));
    yield heads;
    const last = heads[limit - 1];
    if (!last) return;
    from = scopeAfter(last.scope);
  }
}

async function copyScopes(heads: readonly ScopeHead[], route: Route): Promise<void> {
  const { target, request } = route;
  const scopes = heads.map(({ scope }) => scope);
  const readTarget = async () => {
    const answer = await read(target, (node) => node.readHeads({ ...request, scopes }));
    return new Map(answer.heads.map((head) => [head.scope, head]));
  };
  let held = await readTarget();
  const behind = heads.filter(
    ({ scope, accepted }) => accepted > (held.get(scope)?.accepted ?? ""),
  );
  if (behind.length > 0) {
    await copyProposals(behind, route);
    // Each brings the batch before it.
    held = await readTarget();
  }
  await copyBatches(
    heads.flatMap((head) => missingRanges(head, held.get(head.scope)?.held ?? [])),
    route,
  );
}

async function copyProposals(heads: readonly ScopeHead[], route: Route): Promise<void> {
  const { source, target, request, write } = route;
  let questions = heads.map(({ scope }) => ({ scope, keys: [], periods: [] }));
  while (questions.length > 0) {
    const { reports } = await read(source, (node) => node.readScopes({ ...request, questions }));
    await store(target, { ...write, proposals: reports.flatMap(({ proposal }) => proposal ?? []) });
    const reported = new Set(reports.map(({ scope }) => scope));
    questions = questions.filter(({ scope }) => !reported.has(scope));
  }
}

async function copyBatches(ranges: readonly BatchRange[], route: Route): Promise<void> {
  const { source, target, request, write } = route;
  while (ranges.length > 0) {
    const { batches, finished } = await read(source, (node) =>
      node.readBatches({ ...request, ranges, limit: PAGE_ENTRIES }),
    );
    await store(target, { ...write, batches });
    const [cut, ...rest] = ranges.slice(finished);
    ranges = cut ? [{ ...cut, from: (batches.at(-1)?.index ?? cut.until) + 1 }, ...rest] : [];
  }
}

/** The batches that a head has and `held` lacks. Both list the edges of their runs. */
export function missingRanges(head: ScopeHead, held: readonly number[]): BatchRange[] {
  const has = (edges: readonly number[], index: number) =>
    edges.findLastIndex((edge) => edge <= index) % 2 === 0;
  const edges = [...new Set([...head.held, ...held])].sort((a, b) => a - b);
  return edges
    .map((from, at) => ({ scope: head.scope, from, until: edges[at + 1] ?? from }))
    .filter(({ from }) => has(head.held, from) && !has(held, from));
}
