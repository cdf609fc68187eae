import type { TicketdError } from "../../../client/common/errors.js";
import type { Waiter } from "../serving/sequence-issuer.js";

/** A call that waits for a round. */
export interface Call {
  /** Scopes share a round fairly. A strategy that has none uses the empty one. */
  readonly scope: string;
  readonly asker: Waiter;
  readonly sinceMs: number;
  readonly settle: (error: TicketdError) => void;
}

/** The calls of one scope that a round takes on, in the order of their arrival. */
export interface Share<C> {
  readonly scope: string;
  readonly calls: readonly C[];
}

/** The most that one round takes on. */
export interface RoundSize {
  readonly calls: number;
  readonly scopes: number;
}

interface Scope<C> {
  readonly calls: Set<C>;
  /** The races that the scope has lost in a row. */
  lost: number;
  paused: boolean;
}

/** The calls that wait for one sequence. A scope that has none takes no memory. */
export class Line<C extends Call> {
  readonly #scopes = new Map<string, Scope<C>>();
  readonly #roundSize: RoundSize;
  #size = 0;

  constructor(roundSize: RoundSize) {
    this.#roundSize = roundSize;
  }

  add(call: C): void {
    let scope = this.#scopes.get(call.scope);
    if (!scope)
      this.#scopes.set(call.scope, (scope = { calls: new Set(), lost: 0, paused: false }));
    scope.calls.add(call);
    this.#size++;
  }

  /** Whether any scope is not paused. */
  hasWork(): boolean {
    for (const { paused } of this.#scopes.values()) if (!paused) return true;
    return false;
  }

  /** About how many whole rounds would go before a new call of this scope. */
  roundsBefore(scope: string): number {
    const own = this.#scopes.get(scope)?.calls.size ?? 0;
    const { calls, scopes } = this.#roundSize;
    const callsBefore = Math.min(this.#size, this.#scopes.size * (own + calls));
    return Math.floor(Math.max(callsBefore / calls, this.#scopes.size / scopes));
  }

  /**
   * What fits in a round, less the calls that `refusalOf` fails. They stay in line until they are
   * removed. A scope that gets a share goes to the back, so a busy one starves no other.
   */
  next(refusalOf: (call: C) => TicketdError | undefined): Share<C>[] {
    const shares: Share<C>[] = [];
    let room = this.#roundSize.calls;
    for (const [scope, waiting] of this.#scopes) {
      if (room === 0 || shares.length === this.#roundSize.scopes) break;
      if (waiting.paused) continue;
      const calls = [];
      for (const call of waiting.calls) {
        if (calls.length === room) break;
        const refusal = refusalOf(call);
        if (refusal) this.fail(call, refusal);
        else calls.push(call);
      }
      room -= calls.length;
      if (calls.length > 0) shares.push({ scope, calls });
    }
    for (const { scope } of shares) {
      const waiting = this.#scopes.get(scope);
      if (waiting && this.#scopes.delete(scope)) this.#scopes.set(scope, waiting);
    }
    return shares;
  }

  /** Takes out a call that has got its result. */
  remove(call: C): void {
    const scope = this.#scopes.get(call.scope);
    if (!scope?.calls.delete(call)) return;
    this.#size--;
    scope.lost = 0;
    if (scope.calls.size === 0) this.#scopes.delete(call.scope);
  }

  /** Keeps a scope that lost a race out of the rounds. Returns how many it has lost in a row. */
  pause(name: string): number {
    const scope = this.#scopes.get(name);
    if (!scope) return 0;
    scope.paused = true;
    return ++scope.lost;
  }

  resume(name: string): void {
    const scope = this.#scopes.get(name);
    if (scope) scope.paused = false;
  }

  fail(call: C, error: TicketdError): void {
    this.remove(call);
    call.settle(error);
  }

  failAll(error: TicketdError, where: (call: C) => boolean = () => true): void {
    for (const { calls } of this.#scopes.values()) {
      for (const call of calls) if (where(call)) this.fail(call, error);
    }
  }
}
