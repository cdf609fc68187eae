// `AdminService`. A handler added here is served on every transport.
import { Admin } from "../../client/admin/admin.js";
import { isName, MAX_ITEMS } from "../../client/common/limits.js";
import * as v1 from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { invalidDefinition } from "../core/protocol/definition.js";
import { type SequenceRecord, textOf } from "../core/protocol/records.js";
import type { Log } from "../core/runtime.js";
import { withAdminLog } from "./admin-log.js";
import { ADMIN_TOKEN_HOLDER, type Caller, checkMayUseAll, mayUse } from "./caller.js";
import { ledgerHandlers } from "./ledger-calls.js";
import { Asker, type Call, type Handlers, type Method, methodsOf, named } from "./method.js";
import { badPageToken, pageSizeOf } from "./requests.js";
import { definitionOf, sequenceOf } from "./sequence-messages.js";
import { type Reporter, statusFor } from "./status.js";

const LEASE_COUNT = 100_000_000n;

export function adminMethods(issuer: IssuerRegistry, report: Reporter, log: Log): Method[] {
  const { catalog, cluster } = issuer;
  const messageOf = (record: SequenceRecord) => sequenceOf(record, cluster.membership);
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
    advanceSequence: named("admin", async ({ name, past, ...options }) => ({
      sequence: messageOf(await catalog.advance(name, past, options)),
    })),
    ...ledgerHandlers(issuer),
    leaseRange: named("admin", async ({ name, count = LEASE_COUNT }, { from }) => {
      const block = await issuer.lease(name, count, from.name);
      return { first: block.first, step: Number(block.step), count: BigInt(block.count) };
    }),
    updateSequence: named("admin", async ({ name, ...changes }) => {
      const { record, ...outcome } = await catalog.update(name, changes);
      return { sequence: messageOf(record), ...outcome };
    }),
    allowNewSequences: {
      right: "admin",
      sequenceOf: undefined,
      async handle(_, { from }) {
        checkMayUseAll(from);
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
      handle: (request, { from }) => list(issuer, request, from),
    },
    getStatus: {
      right: "caller",
      sequenceOf: undefined,
      handle: async (_, { from }) =>
        statusFor(from, (await report({ isShown: (name) => mayUse(from, name) })).status),
    },
  };
  return methodsOf(v1.AdminServiceService, handlers).map((method) => withAdminLog(method, log));
}

const LOCAL_CALL: Call = {
  cancelled: false,
  authorization: undefined,
  cluster: undefined,
  forwarded: false,
  bytesAnId: 0,
  peer: () => "this process",
  onEnd: () => undefined,
};

/** The admin calls of a server for the process that runs it, with no socket and no token. */
export function localAdmin(methods: readonly Method[]): Admin {
  const asker = new Asker(LOCAL_CALL, { ...ADMIN_TOKEN_HOLDER, name: "(local)" }, {});
  return new Admin({
    async call({ path }, request) {
      const method = methods.find((each) => each.path === path) as Method;
      return (await method.handle(request, asker)) as never;
    },
  });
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
