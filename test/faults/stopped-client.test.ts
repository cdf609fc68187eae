import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { times } from "../support/fleet.js";
import { mockServer } from "../support/mock-server.js";
import { ROOT } from "../support/programs.js";
import { launch, until } from "../support/resources.js";

test("of two idle programs, the one that was stopped for 11 s drops its cache", async () => {
  const { address } = await mockServer();
  const script = `
    import { createClient } from "ticketd/client";
    const ids = createClient({ servers: ["${address}"], timeoutMs: 60000 }).prefetch("a");
    const first = await ids.next();
    const alive = setTimeout(() => {}, 100000);
    process.on("SIGUSR2", async () => {
      console.log((await ids.next()) === first + 1n ? "kept" : "dropped");
      clearTimeout(alive);
    });
    console.log("warm");`;
  const programs = await times(2, async () => {
    const running = launch(process.execPath, ["--input-type=module", "-e", script], { cwd: ROOT });
    await until(() => running.stdout);
    return running;
  });
  const [stopped] = programs;
  stopped.child.kill("SIGSTOP");
  await sleep(11_000);
  for (const { child } of programs) child.kill("SIGUSR2");
  stopped.child.kill("SIGCONT");
  await Promise.all(programs.map(({ exited }) => exited));
  expect(programs.map(({ stdout }) => stdout)).toEqual(["warm\ndropped\n", "warm\nkept\n"]);
});
