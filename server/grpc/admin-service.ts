import type { Server } from "@grpc/grpc-js";
import { TicketdError } from "../../client/common/errors.js";
import { isName } from "../../client/common/limits.js";
import * as v1 from "../../proto/index.js";
import type { Issuer } from "../core/serving/issuer.js";
import { definitionOf, sequenceOf } from "../api/sequence-messages.js";
import { type Calls, tolerant } from "./calls.js";

const DEFAULT_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 1000;

export function addAdminService(
  server: Server,
  { issuer, calls, status }: { issuer: Issuer; calls: Calls; status: () => v1.GetStatusResponse },
): void {
  const methods = v1.AdminServiceService;
  const service = {
    createSequence: tolerant(methods.createSequence),
    getSequence: tolerant(methods.getSequence),
    listSequences: tolerant(methods.listSequences),
    advanceSequence: tolerant(methods.advanceSequence),
    getStatus: tolerant(methods.getStatus),
  };
  const handlers: Partial<v1.AdminServiceServer> = {
    createSequence: calls.unary("CreateSequence", "admin", async ({ sequence }) => {
      const definition = definitionOf(sequence, issuer.cluster.time.nowMs());
      const { record, created } = await issuer.createSequence(definition);
      return { sequence: sequenceOf(record), created };
    }),
    getSequence: calls.unary("GetSequence", "caller", async ({ name }) => ({
      sequence: sequenceOf(await issuer.getSequence(name)),
    })),
    listSequences: calls.unary("ListSequences", "caller", (request) => list(issuer, request)),
    advanceSequence: calls.unary("AdvanceSequence", "admin", async ({ name, past }) => ({
      sequence: sequenceOf(await issuer.advanceSequence(name, past)),
    })),
    getStatus: calls.unary("GetStatus", "caller", status),
  };
  server.addService(service, handlers as v1.AdminServiceServer);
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
  const { records, next = "" } = await issuer.listSequences(after, limit);
  return {
    sequences: records.map(sequenceOf),
    nextPageToken: Buffer.from(next).toString("base64url"),
  };
}
