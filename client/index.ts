// `ticketd/client`: the typed client. It loads no Postgres or server code.
export {
  DatingPeriod,
  type GetStatusResponse,
  NodeState,
  type NodeStatus,
  type Sequence,
  type SequenceStatus,
  type UpdateSequenceResponse,
} from "../proto/index.js";
export type { Admin, ListOptions, SequenceChanges, SequenceOptions } from "./admin/admin.js";
export type { CallOptions } from "./batching/pending-call.js";
export { type Client, createClient } from "./client.js";
export type { Block, DrawnBlocks } from "./common/blocks/block.js";
export { TicketdError } from "./common/errors.js";
export type { TlsOptions } from "./grpc/access.js";
export type { ClientOptions } from "./options.js";
export type { Prefetch } from "./prefetch/prefetch.js";
export type { PrefetchOptions } from "./prefetch/prefetch-options.js";
export { Code, type Reason } from "./common/reasons.js";
