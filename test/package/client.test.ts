// `ticketd-client` as its users get it, and the manual's samples for ORMs on top of it.
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { connect } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { Postgres } from "../support/postgres.js";
import { programs, ROOT } from "../support/programs.js";
import { defer, mustRun, tempDirectory } from "../support/resources.js";
import { ADMIN_TOKEN, dbFlags, ENV, mustTicketd } from "../support/ticketd.js";

const MANUAL = readFileSync(join(ROOT, "docs/client.md"), "utf8");
const TOOLS = ["jest@30", "drizzle-orm@0.45", "typeorm@1", "pg@8", "@types/pg@8"];

const IMPORTS = `
import { createClient, TicketdError } from "ticketd-client";
import { createObfuscator, fromBase62 } from "ticketd-client/codec";
import { IdServiceService } from "ticketd-client/stubs";
import { createFakeClient } from "ticketd-client/testing";`;
const REQUIRES = IMPORTS.replace(/import (.*) from (.*);/g, "const $1 = require($2);");
/** It is both JavaScript and TypeScript. */
const USE = `
async function use() {
  const client = createClient({ servers: [process.env.TICKETD_SERVER ?? ""], timeoutMs: 60000 });
  const id = await client.next("orders");
  const isOurs = (error = {}) => error instanceof TicketdError && error.reason;
  const reasons = await Promise.all([
    client.next("nope").catch(isOurs),
    Promise.resolve("-").then(fromBase62).catch(isOurs),
  ]);
  await client.close();
  const key = Buffer.from("2B7E151628AED2A6ABF7158809CF4F3C", "hex");
  const code = createObfuscator({ key, length: 7 }).encode(BigInt(1));
  const fake = typeof (await createFakeClient().next());
  return [typeof id, ...reasons, code, IdServiceService.next.path, fake];
}`;
const PRINT = `${USE}\nuse().then((result) => console.log(JSON.stringify(result)));`;
const RESULT = [
  "bigint",
  "UNKNOWN_SEQUENCE",
  "INVALID_ID",
  "te7RFxP",
  "/ticketd.v1.IdService/Next",
  "bigint",
];

describe.skipIf(!programs.postgres)("ticketd-client", () => {
  let cwd, env, footprint;
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  const inProject = (command, ...args) => mustRun(command, args, { cwd, env });
  const node = async (file) => JSON.parse(await inProject(process.execPath, file));
  const ownTool = (name, flags) => inProject(join(ROOT, "node_modules/.bin", name), ...flags);
  const tsc = (flags) =>
    ownTool("tsc", `--strict --target es2022 --lib es2022 --types node ${flags}`.split(" "));
  const install = (...packages) => inProject("npm", "install", "--no-audit", ...packages);

  async function startServer() {
    const postgres = await Postgres.create();
    await mustTicketd(["init", ...dbFlags([postgres.url])]);
    const server = await serve({ db: [postgres.url] });
    const { admin } = connect(server, { timeoutMs: 60_000 });
    await admin.createSequence({ name: "orders", autoIncrement: { start: 2n ** 60n } });
    return {
      TICKETD_SERVER: server.address,
      TICKETD_TOKEN: ADMIN_TOKEN,
      DATABASE_URL: await postgres.createDatabase(),
    };
  }

  beforeAll(async () => {
    cwd = tempDirectory();
    const [name, variables] = await Promise.all([
      mustRun("npm", ["run", "--silent", "pack:client"], { cwd: ROOT }),
      startServer(),
    ]);
    const tarball = join(ROOT, name.trim());
    defer(() => rmSync(tarball));
    env = { ...ENV, ...variables };
    write("package.json", '{ "private": true }');
    await install(tarball);
    const { packages } = JSON.parse(readFileSync(join(cwd, "package-lock.json")));
    const files = readdirSync(join(cwd, "node_modules"), { recursive: true });
    footprint = {
      packages: Object.keys(packages).filter(Boolean).length,
      bytes: files.reduce((sum, file) => sum + statSync(join(cwd, "node_modules", file)).size, 0),
    };
    write("esm.mjs", IMPORTS + PRINT);
    write("required.cjs", REQUIRES + PRINT);
  }, 300_000);

  test("brings at most 40 packages and 20 MB", () => {
    expect(footprint.packages).toBeLessThanOrEqual(40);
    expect(footprint.bytes).toBeLessThanOrEqual(20e6);
  });

  test.each(["esm.mjs", "required.cjs"])("works from %s", async (file) => {
    expect(await node(file)).toEqual(RESULT);
  });

  test.each([
    ["commonjs --moduleResolution node10 --ignoreDeprecations 6.0", ["ts"]],
    ["node16", ["cts", "mts"]],
    // The two above have checked the declarations themselves, which takes most of the time.
    ["nodenext --skipLibCheck", ["cts", "mts"]],
  ])("works under tsc with --module %s", async (module, extensions) => {
    const typed = `
      // @ts-expect-error An ID is no number.
      export const wrong = (): Promise<number> => createClient({ servers: [] }).next();`;
    const files = extensions.map((extension) => `typed.${extension}`);
    for (const file of files) write(file, IMPORTS + PRINT + typed);
    await tsc(`--module ${module} ${files.join(" ")}`);
    for (const file of files) expect(await node(file.replace(/ts$/, "js"))).toEqual(RESULT);
  });

  test.each(["cjs", "esm"])("works in an esbuild bundle of format %s", async (format) => {
    const outfile = join(tempDirectory(), format === "esm" ? "bundle.mjs" : "bundle.cjs");
    const flags = ["--bundle", "--platform=node", `--format=${format}`, `--outfile=${outfile}`];
    if (format === "esm") flags.push(/--banner:js='.*'/.exec(MANUAL)[0].replaceAll("'", ""));
    await ownTool("esbuild", ["esm.mjs", ...flags]);
    expect(await node(outfile)).toEqual(RESULT);
  });

  describe("beside other packages", () => {
    beforeAll(() => install(...TOOLS), 300_000);

    test("works in Jest", async () => {
      const body = `test("use", async () => expect(await use()).toEqual(${JSON.stringify(RESULT)}), 60000);`;
      write("client.test.js", `${REQUIRES}${USE}\n${body}`);
      const report = await inProject("node_modules/.bin/jest", "--json", "--no-cache");
      expect(JSON.parse(report)).toMatchObject({ success: true, numPassedTests: 1 });
    });

    describe("the manual's sample", () => {
      beforeAll(async () => {
        const guide = readFileSync(join(ROOT, "docs/keys.md"), "utf8");
        const samples = [...guide.matchAll(/```ts\n\/\/ ([\w-]+\.ts)\n(.*?)```/gs)];
        for (const [, name, text] of samples) write(name, text);
        const [, , typeorm] = samples.find(([, name]) => name === "with-typeorm.ts");
        write(
          "generated.ts",
          typeorm.replaceAll("PrimaryColumn", "PrimaryGeneratedColumn").replace('("bigint")', "()"),
        );
        const flags = "--module nodenext --experimentalDecorators --skipLibCheck";
        await tsc(`${flags} with-drizzle.ts with-typeorm.ts generated.ts`);
      });

      /** Twenty callers at once add 100 orders each, into a table whose own IDs would be small. */
      function addOrdersWith(sample) {
        write(
          "drive.mjs",
          `import pg from "pg";
          import { addOrders } from "./${sample}.js";
          const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
          await pool.query("DROP TABLE IF EXISTS orders; CREATE TABLE orders (id bigserial PRIMARY KEY, item text)");
          const added = await Promise.all(Array.from({ length: 20 }, () => addOrders(Array(100).fill("tea"))));
          const { rows } = await pool.query("SELECT id FROM orders");
          const ids = (list) => list.map(({ id }) => String(id)).sort();
          process.stdout.write(JSON.stringify([ids(added.flat()), ids(rows)]), () => process.exit());`,
        );
        return node("drive.mjs");
      }

      test.each(["with-drizzle", "with-typeorm"])(
        "%s stores the sequence's IDs",
        async (sample) => {
          const [returned, stored] = await addOrdersWith(sample);
          expect(stored).toEqual(returned);
          expect(stored.filter((id) => BigInt(id) >= 2n ** 60n)).toHaveLength(2000);
        },
      );

      test("loses them if TypeORM's column is marked generated, as the manual warns", async () => {
        const [, stored] = await addOrdersWith("generated");
        expect(stored.filter((id) => BigInt(id) <= 2000n)).toHaveLength(2000);
      });
    });
  });
});
