// Giving one node what others hold of a gapless sequence: for joins, removals, `resume` and levelling.
import type {
  BatchRange,
  Cursor,
  LedgerCopy,
  LedgerRequest,
  LedgerState,
  ScopeHead,
  Stored,
} from "../../protocol/acceptor.js";
import { schemaNeededBy, scopeAfter } from "../../protocol/ledger.js";
import { type Membership, memberWithId } from "../../protocol/membership.js";
import type { Answer, Node, NodeLink, Refusal } from "../../protocol/node.js";
import type { SequenceRecord } from "../../protocol/records.js";
import type { Log } from "../../runtime.js";
import { Conflict } from "./conflicts.js";
import { holds } from "./scope-view.js";

/** These bound the memory of a copy, and how long it keeps the target's rounds waiting. */
const PAGE_SCOPES = 500;
const PAGE_ENTRIES = 2000;

export interface Copying {
  readonly sources: readonly NodeLink[];
  readonly target: NodeLink;
  readonly membership: Membership;
  /** Takes a conflict, which is then not thrown: it is to keep nothing else from being levelled. */
  readonly log?: Log;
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
  /** The scopes in which the target has refused an entry. */
  readonly conflicts: string[];
}

class Refused extends Error {}

function granted<T extends object>(answer: T | Refusal<string>): T {
  if ("refused" in answer) throw new Refused(answer.refused);
  return answer;
}

async function read<T extends object>(link: NodeLink, statement: (node: Node) => Answer<T>) {
  return granted<T>(await link.read(statement));
}

async function store({ target, write, conflicts }: Route, part: Partial<LedgerCopy>) {
  const { batches = [], proposals = [] } = part;
  const needsSchema = schemaNeededBy([
    ...batches,
    ...proposals.flatMap((p) => [p.batch, p.previous]),
  ]);
  const copy = { ...write, ...part, needsSchema };
  conflicts.push(...granted<Stored>(await target.write((node) => node.copyLedger(copy))).conflicts);
}

async function stateOf(link: NodeLink, request: LedgerRequest): Promise<LedgerState | null> {
  return (await read(link, (node) => node.describeLedger(request))).state;
}

/**
 * Copies all that the sources held when it began, while rounds go on. Returns false if a node
 * refused. Run again, it sends no entry twice. It throws a `Conflict` once it has copied all else.
 */
export async function copyLedger(record: SequenceRecord, copying: Copying): Promise<boolean> {
  try {
    await copyAll(record, copying);
    return true;
  } catch (error) {
    if (error instanceof Refused) return false;
    if (!(error instanceof Conflict && copying.log)) throw error;
    copying.log.error({ sequence: record.definition.name }, error.message);
    return true;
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
  const conflicts: string[] = [];
  const nameOf = (id: string) => {
    const member = memberWithId(membership, id);
    return member ? `node ${member.offset}` : "a former node";
  };
  // A joiner has its entries from the sources before.
  const copied = own.joining ? [] : [own.nodeId];
  let conflict: Conflict | undefined;
  for (const { link: source, state } of holders) {
    const { nodeId, joining, era: sourceEra } = state;
    const isMember = !joining && memberWithId(membership, nodeId);
    if (isMember && sourceEra > closingOf(membership)) throw new Refused("membership");
    if (!isMember && sourceEra !== era) continue;
    const route = { source, target, request, write: { ...write, era: sourceEra }, conflicts };
    await copyFrom(state, own, route);
    if (conflicts[0] !== undefined && !conflict) {
      const others = (copied.length > 0 ? copied : [own.nodeId]).map(nameOf).join(" or ");
      const finding = `${nameOf(nodeId)} has another entry for a number than ${others}`;
      conflict = new Conflict(definition.name, conflicts[0], finding);
    }
    if (own.joining) copied.push(nodeId);
  }
  if (conflict) throw conflict;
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

async function copyFrom(theirs: LedgerState, own: LedgerState, route: Route): Promise<void> {
  const { nodeId, instance, end, highestPromise } = theirs;
  const { source, request, conflicts } = route;
  const cursor = own.cursors[nodeId];
  const isLevel = end?.stamp === cursor?.stamp && end?.instance === cursor?.instance;
  if (isLevel && highestPromise <= own.highestPromise) return;
  if (end && !isLevel) {
    for await (const heads of changedHeads(source, request, cursor, end))
      await copyScopes(heads, route);
  }
  // It may have been rewound in between.
  if ((await stateOf(source, request))?.instance !== instance) throw new Refused("restarted");
  const cursors = end && conflicts.length === 0 ? { [nodeId]: end } : undefined;
  await store(route, { promise: highestPromise, cursors });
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
    // Each brings the batch before it, or its own if it is settled.
    held = await readTarget();
  }
  await copyBatches(
    heads.flatMap((head) => missingRanges(head, held.get(head.scope)?.held ?? [])),
    route,
  );
}

async function copyProposals(heads: readonly ScopeHead[], route: Route): Promise<void> {
  const { source, request } = route;
  let questions = heads.map(({ scope }) => ({ scope, keys: [], periods: [] }));
  while (questions.length > 0) {
    const { reports } = await read(source, (node) => node.readScopes({ ...request, questions }));
    const proposals = reports.flatMap(({ proposal }) => proposal ?? []);
    const batches = proposals.flatMap(({ scope, batch, settled }) =>
      settled ? { scope, ...batch } : [],
    );
    await store(route, { proposals, batches });
    const reported = new Set(reports.map(({ scope }) => scope));
    questions = questions.filter(({ scope }) => !reported.has(scope));
  }
}

async function copyBatches(ranges: readonly BatchRange[], route: Route): Promise<void> {
  const { source, request } = route;
  while (ranges.length > 0) {
    const { batches, finished } = await read(source, (node) =>
      node.readBatches({ ...request, ranges, limit: PAGE_ENTRIES }),
    );
    await store(route, { batches });
    const [cut, ...rest] = ranges.slice(finished);
    ranges = cut ? [{ ...cut, from: (batches.at(-1)?.index ?? cut.until) + 1 }, ...rest] : [];
  }
}

/** The batches that a head has and `held` lacks. Both list the edges of their runs. */
export function missingRanges(head: ScopeHead, held: readonly number[]): BatchRange[] {
  const edges = [...new Set([...head.held, ...held])].sort((a, b) => a - b);
  return edges
    .map((from, at) => ({ scope: head.scope, from, until: edges[at + 1] ?? from }))
    .filter(({ from }) => holds(head.held, from) && !holds(held, from));
}
