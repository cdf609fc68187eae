// A list of documents, while the servers refuse some of them.
import { expect, test } from "vitest";
import { TicketdError } from "../../client/index.js";
import { assignInOrder } from "../../client/numbers/batch.js";

const documents = Array.from({ length: 1200 }, (_, at) => ({ key: `k${at}` }));

/** `refusalOf` gives the reason that the nth request fails with, if any. */
async function numbered(refusalOf, timeoutMs = 60_000) {
  let [requests, number] = [0, 0];
  const assign = async () => {
    const reason = refusalOf(++requests);
    if (reason) throw new TicketdError(reason, "refused");
    return { number: ++number };
  };
  const outcomes = await assignInOrder("invoices", documents, assign, timeoutMs);
  return outcomes.map(({ number, reason }) => number ?? reason);
}

test.each(["QUOTA_EXCEEDED", "NO_MAJORITY"])(
  "%s is waited out, and the order kept",
  async (reason) => {
    expect(await numbered((nth) => nth > 500 && nth <= 1000 && reason)).toEqual(
      documents.map((_, at) => at + 1),
    );
  },
);

test.each(["NO_MAJORITY", "NO_SERVER"])("a lasting %s ends the list", async (reason) => {
  const outcomes = await numbered((nth) => nth > 2 && reason, 100);
  expect(outcomes).toEqual([1, 2, ...Array(1198).fill(reason)]);
});
