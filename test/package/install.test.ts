// The package as its users get it: installed outside the checkout.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { IMAGE_ENV } from "../support/image.js";
import { blocksOf } from "../support/pages.js";
import { Postgres } from "../support/postgres.js";
import { installed, programs, ROOT } from "../support/programs.js";
import { freePort, launch, mustRun, tempDirectory, until } from "../support/resources.js";
import { ENV } from "../support/ticketd.js";

const PROGRAM = `
import { existsSync } from "node:fs";
import { createClient, TicketdError } from "ticketd/client";
import { decodeSnowflake, toBase62 } from "ticketd/codec";
import { startServer } from "ticketd/server";
import { IdServiceService } from "ticketd/stubs";
import { createFakeClient } from "ticketd/testing";

const client = createClient({ servers: [process.argv[2] ?? ""] });
const id: bigint = await client.next("default");
// @ts-expect-error An ID is no number.
const wrong: number = id;
const reason = await client.next("nope").catch((error) => error instanceof TicketdError && error.reason);
await client.close();

const server = await startServer({ inMemory: true, listen: 0 });
const own = createClient({ servers: [server.address] });
const batch: bigint[] = await own.nextBatch("default", 3);
await own.close();
await server.close();

console.log(JSON.stringify({
  fresh: Math.abs(decodeSnowflake(wrong as unknown as bigint).time.getTime() - Date.now()) < 120_000,
  reason,
  batch: batch.length,
  fake: typeof (await createFakeClient().next()),
  code: toBase62(11157n),
  path: IdServiceService.next.path,
  proto: existsSync(new URL(import.meta.resolve("ticketd/proto/ticketd/v1/id_service.proto"))),
}));
`;

const SOURCES = {
  "npm pack": async (directory) => {
    const name = await mustRun("npm", ["pack", "--silent", "--pack-destination", directory], {
      cwd: ROOT,
    });
    return join(directory, name.trim());
  },
  // What is committed, that is.
  "a git URL": () => `git+${pathToFileURL(ROOT)}`,
};

/** Throws unless every line is JSON. */
const entriesOf = ({ stderr }) =>
  stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

async function nodeOf(major, context) {
  const node = join(installed(`nodejs=${major}`, context), "bin/node");
  expect(await mustRun(node, ["--version"])).toMatch(`v${major}.`);
  return node;
}

describe.each(Object.keys(SOURCES))("installed from %s", (source) => {
  let cwd;
  beforeAll(async () => {
    cwd = tempDirectory();
    writeFileSync(join(cwd, "package.json"), '{ "type": "module", "private": true }');
    writeFileSync(join(cwd, "main.ts"), PROGRAM);
    await mustRun("npm", ["install", "--no-audit", await SOURCES[source](cwd)], { cwd });
    const flags = "--strict --module nodenext --target es2022 --types node --skipLibCheck";
    await mustRun(join(ROOT, "node_modules/.bin/tsc"), [...flags.split(" "), "main.ts"], { cwd });
  }, 300_000);

  test.for([20, 26])("dev serves a TypeScript program on Node %i", async (major, context) => {
    const node = await nodeOf(major, context);
    const address = `127.0.0.1:${await freePort()}`;
    const dev = launch(node, ["node_modules/.bin/ticketd", "dev", "--listen", address], { cwd });
    await until(() => dev.stderr.includes('"msg":"listening"') || !dev.alive, 90_000);
    expect(JSON.parse(await mustRun(node, ["main.js", address], { cwd }))).toEqual({
      fresh: true,
      reason: "UNKNOWN_SEQUENCE",
      batch: 3,
      fake: "bigint",
      code: "2TX",
      path: "/ticketd.v1.IdService/Next",
      proto: true,
    });
    dev.child.kill("SIGINT");
    expect(await dev.exited).toBe(0);
    expect(entriesOf(dev)).toContainEqual(expect.objectContaining({ msg: "listening", address }));
  });

  test("runs the README's first call", async () => {
    const [address, rest] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const flags = ["--in-memory", "--listen", address, "--rest-listen", rest];
    const dev = launch("node_modules/.bin/ticketd", ["dev", ...flags], { cwd });
    await until(() => dev.stderr.includes('"msg":"listening"') || !dev.alive, 90_000);
    const block = (language) =>
      blocksOf("README.md", "A first call", language)[0]
        .replace("127.0.0.1:8051", rest)
        .replace("127.0.0.1:50051", address);
    const env = { ...ENV, TICKETD_SERVER: address };
    expect(await mustRun("sh", ["-ec", block("sh")], { cwd, env })).toMatch(
      /^\d+\n.*INV-\d{4}-000001\n$/s,
    );
    const program = ["--input-type=module", "-e", block("js")];
    expect(await mustRun(process.execPath, program, { cwd })).toMatch(/^\d+n\n$/);
  });

  test.skipIf(!programs.postgres).for([20, 26])(
    "a server and a watcher log nothing but JSON on Node %i",
    async (major, context) => {
      const node = await nodeOf(major, context);
      const postgres = await Postgres.create();
      const env = { ...ENV, ...IMAGE_ENV, TICKETD_DB: postgres.url };
      const start = (...args) => launch(node, ["node_modules/.bin/ticketd", ...args], { cwd, env });
      expect(await start("init").exited).toBe(0);
      const [address, http] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
      const server = start("serve", "--listen", address, "--http-listen", http);
      const watcher = start("node", "watch");
      await until(async () => (await fetch(`http://${http}/readyz`)).ok && watcher.stderr);
      await mustRun(node, ["main.js", address], { cwd });
      expect((await fetch(`http://${http}/metrics`)).ok).toBe(true);
      await postgres.stop("immediate");
      await until(() =>
        [server, watcher].every(({ stderr }) => /"level":"?(40|warn)/.test(stderr)),
      );

      for (const running of [server, watcher]) {
        running.child.kill("SIGTERM");
        expect(await running.exited).toBe(0);
        expect(running.stdout).toBe("");
        for (const entry of entriesOf(running)) expect(entry).toHaveProperty("msg");
      }
    },
  );
});
