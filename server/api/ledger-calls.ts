// The calls of `AdminService` on a gapless sequence's ledger.
import type * as v1 from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { SequenceRecord } from "../core/protocol/records.js";
import { Asker } from "./asker.js";
import type { Handlers } from "./method.js";
import { checkItems } from "./requests.js";
import { sequenceOf } from "./sequence-messages.js";

type LedgerCalls = Pick<v1.AdminServiceService, "advanceNumbers" | "importNumbers" | "listScopes">;

export function ledgerHandlers(issuer: IssuerRegistry): Handlers<LedgerCalls> {
  const { catalog, cluster } = issuer;
  const messageOf = (record: SequenceRecord) => sequenceOf(record, cluster.membership);
  const change = { right: "admin", sequenceOf: ({ name }: { name: string }) => name } as const;
  const later = { ...change, handle: () => Promise.reject(new Error("not served yet")) };
  return {
    advanceNumbers: {
      ...change,
      async handle({ name, advances, reopen, ...options }, call, caller) {
        checkItems(advances, "advances", reopen ? 0 : 1);
        const numbers = await issuer.numbers(name);
        // It needs every node, and the rows only most. So it is refused before they change anything.
        if (reopen) await catalog.reopen(name, { dryRun: true });
        const rows = advances.map(({ scope = "", past, date }) => ({ scope, past, date }));
        const moves = await numbers.advance(rows, options, new Asker(call, caller));
        return {
          sequence: messageOf(await (reopen ? catalog.reopen(name, options) : catalog.get(name))),
          advanced: moves.filter(({ before, highest }) => highest > before).length,
        };
      },
    },
    importNumbers: later,
    listScopes: later,
  };
}
