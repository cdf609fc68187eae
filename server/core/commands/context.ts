import type { Runtime } from "../runtime.js";

/** What a plan would do, for a person to read before it is applied. */
export interface Proposal {
  readonly effects: readonly string[];
  /** It skips IDs or closes sequences, and cannot be undone. */
  readonly costly: boolean;
}

export interface CommandContext {
  readonly runtime: Runtime;
  /** Tells the operator what was done, or what to do next. */
  readonly say: (line: string) => void;
  /** Whether to apply a plan. Without it, every plan is applied. */
  readonly approve?: (proposal: Proposal) => Promise<boolean>;
  /** The operator vouches for the storage of the databases that join. */
  readonly trustStorage?: boolean;
}
