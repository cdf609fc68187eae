// `AdminService`. A handler added here is served on every transport.
import { TicketdError } from "../../client/common/errors.js";
import { isName } from "../../client/common/limits.js";
import * as v1 from "../../proto/index.js";
import type { Issuer } from "../core/issuer.js";
import { type Handlers, type Method, methodsOf } from "./method.js";
import { definitionOf, sequenceOf } from "./sequence-messages.js";

const DEFAULT_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 1000;

export function adminMethods(issuer: Issuer, status: () => v1.GetStatusResponse): Method[] {
  const handlers: Handlers<v1.AdminServiceService> = {
    createSequence: {
      right: "admin",
      async handle({ sequence }) {
        const definition = definitionOf(sequence, issuer.cluster.time.nowMs());
        const { record, created } = await issuer.catalog.create(definition);
        return { sequence: sequenceOf(record), created };
      },
    },
    advanceSequence: {
      right: "admin",
      handle: async ({ name, past }) => ({
        sequence: sequenceOf(await issuer.catalog.advance(name, past)),
      }),
    },
    getSequence: {
      right: "caller",
      handle: async ({ name }) => ({ sequence: sequenceOf(await issuer.catalog.get(name)) }),
    },
    listSequences: {
      right: "caller",
      handle: (request) => list(issuer, request),
    },
    getStatus: {
      right: "caller",
      handle: status,
    },
  };
  return methodsOf(v1.AdminServiceService, handlers);
}

async function list(
  issuer: Issuer,
  { pageSize, pageToken }: v1.ListSequencesRequest,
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
  const { records, next = "" } = await issuer.catalog.list(after, limit);
  return {
    sequences: records.map(sequenceOf),
    nextPageToken: Buffer.from(next).toString("base64url"),
  };
}
