import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mustRun, run, tempDirectory } from "../support/resources.js";

const MODEL = "ordered.pml";
const read = (file) => readFileSync(join(import.meta.dirname, file), "utf8");
const switchesIn = (text) => [...new Set(text.match(/WITHOUT_[A-Z_]{2,}/g))].sort();

/** Searches every state of the model, or until an assertion fails. */
async function search({ defines = [], optimize }) {
  const cwd = tempDirectory();
  copyFileSync(join(import.meta.dirname, MODEL), join(cwd, MODEL));
  await mustRun("spin", [...defines, "-a", MODEL], { cwd }).catch((cause) => {
    if (cause.code !== "ENOENT") throw cause;
    throw new Error("spin was not found. Try: apt-get install spin gcc");
  });
  await mustRun("gcc", [optimize, "-DSAFETY", "-DNOFAIR", "-o", "pan", "pan.c"], { cwd });
  // -E: a state in which nothing can move is no fault, since the IDs and the commands run out.
  const { stdout } = await run(join(cwd, "pan"), ["-E", "-w24"], { cwd });
  return { report: stdout, replay: () => run("spin", [...defines, "-t", MODEL], { cwd }) };
}

test("no run gives an ID twice or out of order", async () => {
  const { report } = await search({ optimize: "-O1" });
  expect(report).toMatch(/errors: 0$/m);
  expect(report).not.toMatch(/search not completed|depth too small|out of memory/i);
  // A model in which nothing can happen would pass too. Only the end of a server is never reached.
  expect(report).toMatch(/unreached in proctype Server\n.*"-end-"\n\s*\(1 of/);
  expect(report).toMatch(/unreached in init\n\s*\(0 of/);
}, 600_000);

test.each(switchesIn(read(MODEL)))("%s, there is a counterexample", async (name) => {
  const { report, replay } = await search({ defines: [`-D${name}`], optimize: "-O0" });
  expect(report).toMatch(/^pan:1: assertion violated .*(given|floor)/m);
  expect((await replay()).stdout).toContain("assertion violated");
});

test("the README explains every switch", () => {
  expect(switchesIn(read("README.md"))).toEqual(switchesIn(read(MODEL)));
});
