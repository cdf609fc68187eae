// `AdminService`. A handler added here is served on every transport.
import { isName, MAX_ITEMS } from "../../client/common/limits.js";
import * as v1 from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { invalidDefinition } from "../core/protocol/definition.js";
import { type SequenceRecord, textOf } from "../core/protocol/records.js";
import { type Caller, checkMayUseAll, mayUse } from "./caller.js";
import { ledgerHandlers } from "./ledger-calls.js";
import { type Handlers, type Method, methodsOf } from "./method.js";
import { badPageToken, pageSizeOf } from "./requests.js";
import { statusFor } from "./scoped-status.js";
import { definitionOf, sequenceOf } from "./sequence-messages.js";
import type { Reporter } from "./status.js";

const LEASE_COUNT = 100_000_000n;

export function adminMethods(issuer: IssuerRegistry, report: Reporter): Method[] {
  const { catalog, cluster } = issuer;
  const messageOf = (record: SequenceRecord) => sequenceOf(record, cluster.membership);
  const change = { right: "admin", sequenceOf: ({ name }: { name: string }) => name } as const;
  const handlers: Handlers<v1.AdminServiceService> = {
    createSequence: {
      right: "admin",
      sequenceOf: ({ sequence }) => sequence?.name ?? "",
      async handle({ sequence, ...options }) {
        const definition = definitionOf(sequence, cluster.time.nowMs());
        checkNoMark(sequence, definition.start, options.past);
        const { template } = sequence ?? {};
        const { record, ...outcome } = await catalog.create(definition, { ...options, template });
        return { sequence: messageOf(record), ...outcome };
      },
    },
    advanceSequence: {
      ...change,
      handle: async ({ name, past, ...options }) => ({
        sequence: messageOf(await catalog.advance(name, past, options)),
      }),
    },
    ...ledgerHandlers(issuer),
    leaseRange: {
      ...change,
      async handle({ name, count = LEASE_COUNT }, _call, caller) {
        const block = await issuer.lease(name, count, caller.name);
        return { first: block.first, step: Number(block.step), count: BigInt(block.count) };
      },
    },
    updateSequence: {
      ...change,
      async handle({ name, ...changes }) {
        const { record, ...outcome } = await catalog.update(name, changes);
        return { sequence: messageOf(record), ...outcome };
      },
    },
    allowNewSequences: {
      right: "admin",
      sequenceOf: undefined,
      async handle(_request, _call, caller) {
        checkMayUseAll(caller);
        return { changed: await catalog.allowNew() };
      },
    },
    getSequence: {
      right: "caller",
      needsAdmin: ({ includeSecret }) => includeSecret === true,
      sequenceOf: ({ name }) => name,
      async handle({ name, includeSecret }) {
        const record = await catalog.get(name);
        const hex = includeSecret ? textOf(record)?.secret : undefined;
        return { sequence: messageOf(record), secret: hex ? Buffer.from(hex, "hex") : undefined };
      },
    },
    listSequences: {
      right: "caller",
      sequenceOf: undefined,
      handle: (request, _, caller) => list(issuer, request, caller),
    },
    getStatus: {
      right: "caller",
      sequenceOf: undefined,
      handle: async (_request, _call, caller) =>
        statusFor(caller, (await report({ isShown: (name) => mayUse(caller, name) })).status),
    },
  };
  return methodsOf(v1.AdminServiceService, handlers);
}

/** A copy of another cluster's answer would look like a move, and give that cluster's IDs again. */
function checkNoMark(sequence: v1.Sequence | undefined, start = 1n, past = 0n): void {
  const mark = sequence?.highestMark ?? 0n;
  if (mark < start || mark <= past) return;
  throw invalidDefinition(
    `highest_mark is ${mark}, but a new sequence would start at ${start}. To go on above those IDs, ` +
      `set past to ${mark} or more, as \`ticketd sequence create --past\` does. To start afresh, ` +
      "leave highest_mark out",
  );
}

async function list(
  issuer: IssuerRegistry,
  { pageSize, pageToken, includeRetired = false }: v1.ListSequencesRequest,
  caller: Caller,
): Promise<v1.ListSequencesResponse> {
  const limit = pageSizeOf(pageSize);
  const after = Buffer.from(pageToken, "base64url").toString();
  if (pageToken !== "" && !isName(after)) throw badPageToken();
  const isListed = ({ name, retired }: v1.Sequence) =>
    mayUse(caller, name) && (includeRetired || !retired);
  // It reads on to one more than it gives. So a page token, which is a name, is always the caller's
  // own, and no short page shows where others' sequences lie.
  const found: v1.Sequence[] = [];
  for (let from: string | undefined = after; from !== undefined && found.length <= limit;) {
    const size = caller.scope || from !== after ? MAX_ITEMS : limit + 1;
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
