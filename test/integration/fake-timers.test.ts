// Users' tests fake the timers. The same test of theirs runs here in Vitest, and in Jest.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { afterEach, expect, test, vi } from "vitest";
import { createClient } from "../../client/index.js";
import { startServer } from "../../server/index.js";
import { ROOT } from "../support/programs.js";
import { defer, run, tempDirectory } from "../support/resources.js";
import { useThroughFakeTimers } from "./fake-timers/use.js";

afterEach(() => vi.useRealTimers());

const EXPECTED = { before: 40, during: 80, status: true, timedOut: "TIMEOUT", after: 160 };

test("the client and startServer work during and after Vitest's fake timers", async () => {
  expect(await useThroughFakeTimers({ createClient, startServer }, vi)).toEqual(EXPECTED);
});

test("the client and startServer work during and after Jest's fake timers", async () => {
  const cwd = tempDirectory();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/ticketd"));
  writeFileSync(join(cwd, "package.json"), '{ "jest": { "transform": {} } }');
  writeFileSync(
    join(cwd, "use.test.mjs"),
    `import { createClient } from "ticketd/client";
    import { startServer } from "ticketd/server";
    import { useThroughFakeTimers } from ${JSON.stringify(join(import.meta.dirname, "fake-timers/use.js"))};
    test("use", async () => {
      // Unlike Vitest, Jest would fake this too, and grpc-js waits on it.
      const options = { doNotFake: ["nextTick"] };
      const seen = await useThroughFakeTimers({ createClient, startServer }, import.meta.jest, options);
      expect(seen).toEqual(${JSON.stringify(EXPECTED)});
    }, 90_000);`,
  );
  const jest = [join(ROOT, "node_modules/jest/bin/jest.js"), "--json", "--no-cache", "use.test"];
  const { stdout, stderr } = await run(process.execPath, ["--experimental-vm-modules", ...jest], {
    cwd,
  });
  expect(JSON.parse(stdout), stderr).toMatchObject({ success: true, numPassedTests: 1 });
});

test("the client as CommonJS works under Sinon's fake timers, which replace node:timers too", async () => {
  const cwd = tempDirectory();
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  await build({
    entryPoints: [join(ROOT, "client/index.ts")],
    outfile: join(cwd, "client.cjs"),
    format: "cjs",
    platform: "node",
    bundle: true,
    external: ["@grpc/grpc-js"],
  });
  const server = await startServer({ inMemory: true, listen: 0 });
  defer(() => server.close());
  const program = `const client = require("./client.cjs").createClient({ servers: [process.argv[1]] });
    require("@sinonjs/fake-timers").install({ toFake: ["setTimeout", "clearTimeout", "setImmediate", "setInterval"] });
    Promise.all([client.next(), client.next()]).then((ids) => {
      console.log(new Set(ids).size);
      process.exit();
    });`;
  const args = ["-e", program, server.address];
  expect(await run(process.execPath, args, { cwd, timeout: 30_000 })).toMatchObject({
    stdout: "2\n",
  });
});
