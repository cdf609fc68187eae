import { expect, test } from "vitest";
import { OrderWatch } from "../support/order.js";

test("calls that overlap may return in any order, and a later call may not", async () => {
  const order = new OrderWatch();
  await Promise.all([5n, 3n].map((id) => order.watch(async () => id)));
  expect(order.outOfOrder).toBe(0);
  await order.watch(async () => [4n, 5n, 6n]);
  expect(order.outOfOrder).toBe(2);
});
