// The previous release drops the fields that it does not know, and would act without them.
import { expect, test } from "vitest";
import { connect, Fleet, PATIENT } from "../support/fleet.js";
import { Build, current } from "./build.js";
import { PREVIOUS } from "./releases.js";

test("an older server does nothing for a request with a new field, and a newer one takes it", async () => {
  const fleet = await Fleet.start({ bin: Build.of(PREVIOUS).bin, nodes: 1, servers: 1 });
  const client = connect(fleet.servers, PATIENT);
  const calls = [
    (admin) => admin.advanceSequence("orders", 5_000_000n, { dryRun: true }),
    (admin) => admin.updateSequence("orders", { retired: true, dryRun: true }),
    (admin) => admin.createSequence({ name: "a", autoIncrement: {} }, { past: 100n }),
    (admin) => admin.createSequence({ name: "b", autoIncrement: {}, template: "B-{n}" }),
    (admin) => admin.createSequence({ name: "c", gapless: {} }),
  ];
  // Before and after the client names its cluster in requests.
  for (let rounds = 0; rounds < 2; rounds++) {
    for (const call of calls)
      await expect(call(client.admin)).rejects.toThrow(/Upgrade the server/);
    expect(await client.next("orders")).toBeLessThan(5_000_000n);
  }
  expect((await client.admin.listSequences()).map(({ name }) => name)).toEqual([
    "default",
    "orders",
  ]);

  fleet.bin = current.bin;
  await fleet.command("migrate");
  await fleet.addServer();
  const both = connect(fleet.servers, PATIENT);
  for (const call of calls) await call(both.admin);
  expect(await both.next("a")).toBeGreaterThan(100n);
  expect((await both.nextText("b")).text).toBe("B-1");
  expect((await both.assign("c", { key: "k" })).number).toBe(1n);
});
