import type { ScopeBallot } from "../../protocol/acceptor.js";
import type { Ballot, Proposal } from "../../protocol/ledger.js";
import type { Runtime } from "../../runtime.js";
import type { Acceptors } from "./acceptors.js";

/** A batch waits this long, since a busy scope's next round moves it for nothing. */
const WAIT_MS = 500;
/** So short that even under load a batch is settled before the sweepers take it for abandoned. */
const TICK_MS = 200;
/** A settle is no more work for a node than a round. */
const MAX_SCOPES = 500;
const MAX_ENTRIES = 2000;

interface Decided {
  readonly ballot: Ballot;
  readonly size: number;
  readonly dueMs: number;
}

/** Has the nodes move decided batches into their ledgers, off the callers' path. */
export class Settler {
  readonly #acceptors: Acceptors;
  readonly #runtime: Runtime;
  /** By scope. */
  readonly #decided = new Map<string, Decided>();
  /** One settle follows the other. */
  #last = Promise.resolve();
  /** Ends when every node has answered the last one. */
  #everywhere = Promise.resolve();
  #cancelTick: (() => void) | undefined;
  #closed = false;

  constructor(acceptors: Acceptors, runtime: Runtime) {
    this.#acceptors = acceptors;
    this.#runtime = runtime;
  }

  /** The proposal must be decided. */
  add({ scope, ballot, batch, settled }: Proposal): void {
    if (this.#closed || ballot < (this.#decided.get(scope)?.ballot ?? "")) return;
    this.#decided.set(scope, {
      ballot,
      size: settled ?? batch.entries.length,
      dueMs: this.#runtime.monotonicMs() + WAIT_MS,
    });
    this.#cancelTick ??= this.#runtime.after(WAIT_MS, () => void this.#tick());
  }

  /** Settles all now, and ends when a majority has. It never rejects: what fails is left to the sweepers. */
  flush(): Promise<void> {
    return this.#settle([...this.#decided]);
  }

  /** As `flush`, but it waits for the slowest node too. */
  async finish(): Promise<void> {
    await this.flush();
    await this.#everywhere;
  }

  close(): void {
    this.#closed = true;
    this.#cancelTick?.();
    this.#decided.clear();
  }

  async #tick(): Promise<void> {
    const nowMs = this.#runtime.monotonicMs();
    const due = [...this.#decided].filter(([, { dueMs }]) => dueMs <= nowMs);
    await this.#settle(due);
    this.#cancelTick = undefined;
    if (this.#decided.size > 0)
      this.#cancelTick = this.#runtime.after(TICK_MS, () => void this.#tick());
  }

  #settle(due: readonly [string, Decided][]): Promise<void> {
    for (const [scope] of due) this.#decided.delete(scope);
    const settleAll = async () => {
      for (const page of pagesOf(due)) {
        if (!this.#closed) this.#everywhere = (await this.#acceptors.settle(page)).everywhere;
      }
    };
    return (this.#last = this.#last.then(settleAll).catch(() => undefined));
  }
}

function* pagesOf(due: readonly [string, Decided][]): Generator<ScopeBallot[]> {
  let [page, entries] = [[] as ScopeBallot[], 0];
  for (const [scope, { ballot, size }] of due) {
    page.push({ scope, ballot });
    entries += size;
    if (page.length < MAX_SCOPES && entries < MAX_ENTRIES) continue;
    yield page;
    [page, entries] = [[], 0];
  }
  if (page.length > 0) yield page;
}
