// Callers of a gapless sequence that keep a history for the judge.
import { EntryKind } from "../../proto/index.js";
import { judgeNumbers } from "./gapless-judge.js";

const KINDS = {
  [EntryKind.ENTRY_KIND_ASSIGNED]: "assigned",
  [EntryKind.ENTRY_KIND_ADVANCED]: "advanced",
  [EntryKind.ENTRY_KIND_LOST]: "lost",
};

/** The entries as the judge takes them. */
export async function ledgerOf(client, sequence, query = {}) {
  const entries = [];
  for await (const entry of client.listNumbers(sequence, query)) {
    entries.push({ ...entry, kind: KINDS[entry.kind], first: entry.firstNumber ?? entry.number });
  }
  return entries;
}

/** Such as "acme 1 a" or "acme 2-9 advanced". */
export const inBrief = (entries) =>
  entries.map(({ scope, period, first, number, key, kind }) =>
    [scope, period, first === number ? number : `${first}-${number}`, key || kind]
      .filter(Boolean)
      .join(" "),
  );

export class History {
  calls = [];
  #keys = 0;

  /** `assign({ scope, key })` resolves to the entry, after any retries of its own. */
  async call(assign, scope, key = `key-${++this.#keys}`) {
    const startedAt = performance.now();
    const { number, period } = await assign({ scope, key });
    this.calls.push({ scope, key, period, number, startedAt, endedAt: performance.now() });
    return number;
  }

  /** Keeps so many callers busy for as long as `work` takes. Rejects if a call fails. */
  async during(callers, assign, scopes, work) {
    let over = false;
    const loops = Array.from({ length: callers }, async (_, caller) => {
      for (let turn = caller; !over; turn++) await this.call(assign, scopes[turn % scopes.length]);
    });
    await Promise.all([work().finally(() => (over = true)), ...loops]);
  }

  async faults(client, sequence, query) {
    return judgeNumbers({ calls: this.calls, ledger: await ledgerOf(client, sequence, query) });
  }
}
