// `ticketd/client`: the typed client. It loads no Postgres or server code.
export {
  DatingPeriod,
  EntryKind,
  type GetStatusResponse,
  type IdText,
  NodeState,
  type NodeStatus,
  type NumberAdvance,
  type NumberEntry,
  type ScopeChange,
  type ScopedId,
  type ScopeHighest,
  type Sequence,
  type SequenceStatus,
  type UpdateSequenceResponse,
} from "../proto/index.js";
export type { Admin, AdvanceOptions, CreateOptions, ListOptions } from "./admin/admin.js";
export type { SequenceChanges, SequenceOptions } from "./admin/definition.js";
export type { LedgerChangeOptions, LedgerPlan, NumberToImport } from "./admin/ledger-changes.js";
export type { CallOptions } from "./batching/pending-call.js";
export { type BlocksOptions, type Client, createClient } from "./client.js";
export type { ParsedText } from "./codec/template/template.js";
export type { Block, DrawnBlocks } from "./common/blocks/block.js";
export { TicketdError } from "./common/errors.js";
export type { AssignOutcome } from "./numbers/batch.js";
export type { Assignment } from "./numbers/items.js";
export type { AssignOptions, LedgerPage, LedgerPlace, NumberQuery } from "./numbers/ledger.js";
export type { ParseOptions } from "./numbers/texts.js";
export type { ClientOptions, TlsOptions } from "./options.js";
export type { Prefetch } from "./prefetch/prefetch.js";
export type { PrefetchOptions } from "./prefetch/prefetch-options.js";
export { Code, type Reason } from "./common/reasons.js";
