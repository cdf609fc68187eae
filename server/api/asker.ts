import { performance } from "../../client/common/real-time.js";
import { ANONYMOUS, type Caller } from "./caller.js";
import type { Call } from "./method.js";

/** One request and who sent it, as the core sees them. */
export class Asker {
  readonly call: Call;
  readonly from: Caller;
  /** Whether the IDs will be cached. */
  readonly forCache: boolean;
  readonly #deadlineMs: number | undefined;

  constructor(call: Call, from: Caller, request?: { forCache?: boolean; timeoutMs?: number }) {
    this.call = call;
    this.from = from;
    this.forCache = request?.forCache ?? false;
    this.#deadlineMs = request?.timeoutMs ? performance.now() + request.timeoutMs : undefined;
  }

  get deadlineMs(): number | undefined {
    return this.#deadlineMs ?? this.call.deadlineMs;
  }

  get cancelled(): boolean {
    return this.call.cancelled;
  }

  /** Whose share of the server it waits in. Callers with no name of their own go by connection. */
  get caller(): string {
    return this.from.scope ? this.from.name : this.call.peer();
  }

  /** For the ledger. */
  get name(): string {
    return this.from === ANONYMOUS ? "" : this.from.name;
  }
}
