// The libraries as their users meet them: in READMEs, in forking servers, and in ORMs.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { BILLING_JOBS, measure, ORMS } from "../../tools/bench/languages/programs.js";
import { Fleet, times } from "../support/fleet.js";
import { freePort, launch, mustRun, tempDirectory, until } from "../support/resources.js";
import { at, BARE_ENV, BRIEF_JVM, built, inVenv, java, python } from "./built.js";
import { expectRelatedRows } from "./inserts.js";
import { blockOf, FIRST_OUTPUTS, INVOICES } from "./samples.js";

let fleet, address;
beforeAll(async () => {
  fleet = await Fleet.start({ nodes: 1, servers: 1, sequences: ["orders", INVOICES] });
  ({ address } = fleet.servers[0]);
});

// test/release installs each library outside the checkout too.
describe.for([
  ["python", "main.py", (file) => [inVenv("python"), file]],
  ["go", "main.go", (file) => ["go", "-C", at("examples/go"), "run", file]],
  ["java", "Main.java", (file) => java(file, BRIEF_JVM)],
])("the README of sdk/%s", ([language, name, commandOf]) => {
  function outputOf(heading) {
    const file = join(tempDirectory(), name);
    writeFileSync(file, blockOf(language, address, { heading }));
    const [command, ...args] = commandOf(file);
    return mustRun(command, args);
  }

  test("has a first sample that runs", async () =>
    expect(await outputOf("")).toMatch(FIRST_OUTPUTS[language]));

  test("has a month-end run that numbers its invoices", async () =>
    expect(await outputOf("## A month-end run")).toBe(
      "INV-2026-000001\nINV-2026-000002\nlast: INV-2026-000002\n",
    ));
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

test.for(Object.keys(ORMS))("%s inserts related rows", (orm) => expectRelatedRows(fleet, orm, 500));

test.for(Object.keys(BILLING_JOBS))("the benchmark numbers documents from %s", async (scope) => {
  await measure(BILLING_JOBS[scope], [address, "invoices", "20"], [scope]);
  const last = await fleet.client.lastNumber("invoices", { scope, date: "2026-03-31" });
  expect(last.number).toBe(20n);
});
