import { expect, test } from "vitest";
import { Auth } from "../../server/api/auth.js";
import { Calls } from "../../server/api/calls.js";
import { recordingLog } from "../support/in-process.js";

test("a call that names no deadline is given up on after 30 s, and one that does is not", async () => {
  const calls = new Calls(new Auth({}), recordingLog(), () => undefined);
  const method = { right: "caller", handle: () => new Promise(() => {}) };
  const answer = (request, call) =>
    new Promise((resolve) => calls.answer(method, request, { peer: () => "", ...call }, resolve));
  const patient = [answer({ timeoutMs: 90_000 }), answer({}, { deadlineMs: Infinity })];
  const hasty = answer({});
  expect(await Promise.race([...patient, hasty])).toBe(await hasty);
  expect(await hasty).toMatchObject({
    reason: "TIMEOUT",
    message: expect.stringContaining("30 s"),
  });
});
