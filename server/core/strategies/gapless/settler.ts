import type { ScopeBallot } from "../../protocol/acceptor.js";
import type { Proposal } from "../../protocol/ledger.js";
import type { Runtime } from "../../runtime.js";
import type { Acceptors } from "./acceptors.js";

/** A batch waits this long, since a busy scope's next round moves it for nothing. */
const WAIT_MS = 500;
/** So short that even under load a batch is settled before the sweepers take it for abandoned. */
const TICK_MS = 200;
/** A settle is no more work for a node than a round. */
const MAX_SCOPES = 500;
const MAX_ENTRIES = 2000;

interface Decided extends ScopeBallot {
  readonly size: number;
  /** Infinity once it has been tried. Only a flush then tries it again. */
  dueMs: number;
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
      scope,
      ballot,
      size: settled ?? batch.entries.length,
      dueMs: this.#runtime.monotonicMs() + WAIT_MS,
    });
    this.#cancelTick ??= this.#runtime.after(WAIT_MS, () => void this.#tick());
  }

  /** Settles all now, and ends when a majority has. It never rejects: what fails is left to the sweepers. */
  flush(): Promise<void> {
    return this.#settle(Infinity);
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
    await this.#settle(this.#runtime.monotonicMs());
    this.#cancelTick = undefined;
    if ([...this.#decided.values()].some(({ dueMs }) => dueMs < Infinity))
      this.#cancelTick = this.#runtime.after(TICK_MS, () => void this.#tick());
  }

  #settle(dueByMs: number): Promise<void> {
    const settleAll = async () => {
      const due = [...this.#decided.values()].filter(({ dueMs }) => dueMs <= dueByMs);
      for (const one of due) one.dueMs = Infinity;
      for (const page of pagesOf(due)) {
        if (this.#closed) return;
        const decided = page.map(({ scope, ballot }) => ({ scope, ballot }));
        this.#everywhere = (await this.#acceptors.settle(decided)).everywhere;
        for (const one of page)
          if (this.#decided.get(one.scope) === one) this.#decided.delete(one.scope);
      }
    };
    return (this.#last = this.#last.then(settleAll).catch(() => undefined));
  }
}

function* pagesOf(due: readonly Decided[]): Generator<Decided[]> {
  let [page, entries] = [[] as Decided[], 0];
  for (const one of due) {
    page.push(one);
    entries += one.size;
    if (page.length < MAX_SCOPES && entries < MAX_ENTRIES) continue;
    yield page;
    [page, entries] = [[], 0];
  }
  if (page.length > 0) yield page;
}
