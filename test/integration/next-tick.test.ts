import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort, launch, tempDirectory, until } from "../support/resources.js";
import { BIN, ENV } from "../support/ticketd.js";

/** On a signal, ticks and collects in turn, and then prints what V8 has learnt of `nextTick`. */
const PROBE = `
  process.on("SIGUSR2", async () => {
    for (let round = 0; round < 3; round++) {
      for (let n = 0; n < 100; n++) await new Promise((done) => process.nextTick(done));
      await new Promise((done) => setImmediate(done));
      for (let n = 0; n < 5; n++) gc();
    }
    %DebugPrint(process.nextTick);
    process.exit();
  });
`;

test("a service still queues ticks the quick way after full collections", async () => {
  const probe = `data:text/javascript,${encodeURIComponent(PROBE)}`;
  const node = ["--expose-gc", "--allow-natives-syntax", "--import", probe];
  const [upstream, listen] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const args = [...node, BIN, "proxy", "--server", upstream, "--listen", listen];
  // To a file, since V8 drops what a pipe cannot take at once.
  const out = join(tempDirectory(), "printed");
  const proxy = launch("sh", ["-c", 'exec "$@" >"$0"', out, process.execPath, ...args], {
    env: ENV,
  });
  await until(() => proxy.stderr.includes('"msg":"listening"'));

  proxy.child.kill("SIGUSR2");
  await proxy.exited;

  const states = new Set(readFileSync(out, "utf8").match(/(?<=PropertyInLiteral )[A-Z]+/g));
  expect([...states]).toEqual(["MONOMORPHIC"]);
});
