// `AdminService`. A handler added here is served on every transport.
import { TicketdError } from "../../client/common/errors.js";
import { isName } from "../../client/common/limits.js";
import * as v1 from "../../proto/index.js";
import type { Log } from "../core/runtime.js";
import type { SequenceRecord } from "../core/protocol/records.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { withAdminLog } from "./admin-log.js";
import { type Caller, mayUse } from "./caller.js";
import { type Handlers, type Method, methodsOf } from "./method.js";
import { statusFor } from "./scoped-status.js";
import { definitionOf, sequenceOf } from "./sequence-messages.js";

const DEFAULT_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 1000;

export function adminMethods(
  issuer: IssuerRegistry,
  status: (isShown: (name: string) => boolean) => v1.GetStatusResponse,
  log: Log,
): Method[] {
  const messageOf = (record: SequenceRecord) => sequenceOf(record, issuer.cluster.membership);
  const handlers: Handlers<v1.AdminServiceService> = {
    createSequence: {
      right: "admin",
      sequenceOf: ({ sequence }) => sequence?.name ?? "",
      async handle({ sequence }) {
        const definition = definitionOf(sequence, issuer.cluster.time.nowMs());
        const { record, created } = await issuer.catalog.create(definition);
        return { sequence: messageOf(record), created };
      },
    },
    advanceSequence: {
      right: "admin",
      sequenceOf: ({ name }) => name,
      handle: async ({ name, past }) => ({
        sequence: messageOf(await issuer.catalog.advance(name, past)),
      }),
    },
    updateSequence: {
      right: "admin",
      sequenceOf: ({ name }) => name,
      async handle({ name, ...change }) {
        const { record, ...outcome } = await issuer.catalog.update(name, change);
        return { sequence: messageOf(record), ...outcome };
      },
    },
    getSequence: {
      right: "caller",
      sequenceOf: ({ name }) => name,
      handle: async ({ name }) => ({ sequence: messageOf(await issuer.catalog.get(name)) }),
    },
    listSequences: {
      right: "caller",
      sequenceOf: undefined,
      handle: (request, _, caller) => list(issuer, request, caller),
    },
    getStatus: {
      right: "caller",
      sequenceOf: undefined,
      handle: (_request, _call, caller) =>
        statusFor(
          caller,
          status((name) => mayUse(caller, name)),
        ),
    },
  };
  return methodsOf(v1.AdminServiceService, handlers).map((method) => withAdminLog(method, log));
}

async function list(
  issuer: IssuerRegistry,
  { pageSize, pageToken, includeRetired = false }: v1.ListSequencesRequest,
  caller: Caller,
): Promise<v1.ListSequencesResponse> {
  if (pageSize < 0) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `page_size must be from 0 to ${MAX_PAGE_SIZE}; got ${pageSize}`,
    );
  }
  const after = Buffer.from(pageToken, "base64url").toString();
  if (pageToken !== "" && !isName(after)) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      "page_token must be empty, or the next_page_token of the page before",
    );
  }
  const limit = Math.min(pageSize || DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE);
  const isListed = ({ name, retired }: v1.Sequence) =>
    mayUse(caller, name) && (includeRetired || !retired);
  // It reads on to one more than it gives. So a page token, which is a name, is always the caller's
  // own, and no short page shows where others' sequences lie.
  const found: v1.Sequence[] = [];
  for (let from: string | undefined = after; from !== undefined && found.length <= limit;) {
    const size = caller.scope || from !== after ? MAX_PAGE_SIZE : limit + 1;
    const { records, next } = await issuer.catalog.list(from, size);
    found.push(
      ...records.map((record) => sequenceOf(record, issuer.cluster.membership)).filter(isListed),
    );
    from = next;
  }
  const sequences = found.slice(0, limit);
  const last = found.length > limit ? sequences.at(-1)?.name : undefined;
  return { sequences, nextPageToken: Buffer.from(last ?? "").toString("base64url") };
}
