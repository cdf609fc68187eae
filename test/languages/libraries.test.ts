// The libraries as their users meet them: installed elsewhere, in forking servers, and in ORMs.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { measure, ORMS } from "../../tools/bench/languages/programs.js";
import { Fleet, times } from "../support/fleet.js";
import { sql } from "../support/postgres.js";
import { ROOT } from "../support/programs.js";
import { freePort, launch, mustRun, tempDirectory, until } from "../support/resources.js";
import { at, BARE_ENV, built, inVenv, python } from "./built.js";

const SLOW_MS = 300_000;

let fleet, address;
beforeAll(async () => {
  fleet = await Fleet.start({ nodes: 1, servers: 1 });
  ({ address } = fleet.servers[0]);
});

describe("outside the checkout, the first sample of the README runs", () => {
  /** The first block of that kind. Only the checkout's path and the server's port are filled in. */
  const blockOf = (language, kind = language) =>
    new RegExp(`\`\`\`${kind}\n(.*?)\`\`\``, "s")
      .exec(readFileSync(at(`sdk/${language}/README.md`), "utf8"))[1]
      .replaceAll("path/to/ticketd/", ROOT)
      .replace("127.0.0.1:50051", address);
  const shell = (cwd, ...lines) => mustRun("bash", ["-ec", lines.join("\n")], { cwd });

  test("in Python", { timeout: SLOW_MS }, async () => {
    const folder = tempDirectory();
    writeFileSync(join(folder, "main.py"), blockOf("python"));
    const install = [
      "python3 -m venv env",
      ". env/bin/activate",
      `{ ${blockOf("python", "sh")} } >&2`,
    ];
    const output = await shell(
      folder,
      ...install,
      "python main.py",
      "ls env/lib/*/site-packages/ticketd/py.typed >&2",
    );
    expect(output).toMatch(/^\d+\n\[\d+, \d+, \d+\]\n\d+\n$/);
  });

  test("in Go", { timeout: SLOW_MS }, async () => {
    const folder = tempDirectory();
    writeFileSync(join(folder, "main.go"), blockOf("go"));
    expect(await shell(folder, "go mod init shop", blockOf("go", "sh"), "go run .")).toMatch(
      /^\d+\n$/,
    );
  });

  // build.sh has run the README's `mvn install`.
  test("in Java", { timeout: SLOW_MS }, async () => {
    const folder = tempDirectory();
    mkdirSync(join(folder, "src/main/java"), { recursive: true });
    writeFileSync(join(folder, "src/main/java/Main.java"), blockOf("java"));
    const dependencies = `<dependencies>${blockOf("java", "xml")}</dependencies>`;
    const pom = readFileSync(at("examples/java/pom.xml"), "utf8");
    writeFileSync(
      join(folder, "pom.xml"),
      pom.replace(/<dependencies>.*<\/dependencies>/s, dependencies),
    );
    const output = await shell(folder, "mvn -B -q package >&2", "java -cp target/example.jar Main");
    expect(output).toMatch(/^\d+\n\d+\n$/);
  });
});

test.each([
  ["Python", python("examples/python/main.py")],
  ["Go", [built("go-example")]],
  ["Java", ["java", "-jar", at("examples/java/target/example.jar")]],
])("the example in %s prints an ID, or why it has none", async (_, [command, ...args]) => {
  const input = " default\r\nnope\ndefault\n";
  const output = await mustRun(command, [...args, address], { input, env: BARE_ENV });
  expect(output).toMatch(/^\d+\nfailed: .*UNKNOWN_SEQUENCE.*"nope".*\n\d+\n$/);
});

describe("with a cache that was warm before the fork, no ID repeats", () => {
  function expectNoRepeat(lines, processes) {
    const draws = lines.filter(Boolean).map((line) => JSON.parse(line));
    const ids = draws.flatMap((draw) => draw.ids);
    expect(new Set(draws.map(({ pid }) => pid)).size).toBe(processes);
    expect(new Set(ids).size).toBe(ids.length);
  }

  test.each([
    ["multiprocessing", 30],
    ["os.fork", 5],
    ["a fork from C", 5],
  ])("under %s", async (way, children) => {
    const [command, script] = python("test/languages/forks.py");
    const output = await mustRun(command, [script, way], { env: { ...BARE_ENV, SERVER: address } });
    expectNoRepeat(output.split("\n"), children + 1);
  });

  test("under gunicorn --preload", async () => {
    const bind = `127.0.0.1:${await freePort()}`;
    const folder = tempDirectory();
    cpSync(at("test/languages/forks.py"), join(folder, "forks.py"));
    // Each worker serves three requests, and then the master forks another.
    const flags = ["--preload", "--workers", "3", "--max-requests", "3", "--bind", bind];
    const env = { ...BARE_ENV, SERVER: address, HOME: folder };
    const master = launch(inVenv("gunicorn"), [...flags, "forks:app"], { cwd: folder, env });
    try {
      await until(() => master.stderr.includes("Listening at"), 90_000);
      const lines = await times(30, async () => (await fetch(`http://${bind}`)).text());
      const workers = new Set(lines.map((line) => JSON.parse(line).pid)).size;
      expect(workers).toBeGreaterThanOrEqual(10);
      expectNoRepeat([master.stdout, ...lines], workers + 1);
    } finally {
      master.child.kill("SIGTERM");
      await master.exited;
    }
  });
});

test.for(Object.keys(ORMS))(
  "%s inserts 100,000 related rows",
  { timeout: SLOW_MS },
  async (orm) => {
    const url = await fleet.nodes[0].createDatabase();
    const before = await fleet.client.next("orders");
    await measure(ORMS[orm], [address, url, "20000"], ["ticketd"]);
    const after = await fleet.client.next("orders");
    const [counts] = await sql(
      url,
      `SELECT
      (SELECT count(*)::int FROM (SELECT id FROM ticketd_order UNION SELECT id FROM ticketd_line) ids
        WHERE id > $1 AND id < $2) AS ids,
      (SELECT count(*)::int FROM ticketd_line l
        JOIN ticketd_order o ON (o.id, o.item) = (l.order_id, l.item)) AS lines`,
      [before, after],
    );
    expect(counts).toEqual({ ids: 100_000, lines: 80_000 });
  },
);
