import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeProblem, problem } from "../../server/core/protocol/problem.js";
import { SEQUENCE_PROBLEMS } from "../../server/core/protocol/sequence-problems.js";
import { STATES } from "../support/cure-states.js";
import { ROOT } from "../support/programs.js";

/** Only a server that ran before the fault shows it, so the release check has a test of its own for it. */
const APART = ["disputed"];

test("each problem that prints a command has a state in which the release check runs it", () => {
  const figures = {
    ...{
      sequence: "s",
      scope: "",
      template: "",
      missing: [],
      offsets: [],
      endMs: 0,
      lastMs: 0,
      untilMs: 0,
    },
    ...{ address: "db", offset: 1, why: "", nodes: [{ offset: 1 }], holder: "slot", skewMs: 0 },
  };
  const source = readFileSync(join(ROOT, "server/core/protocol/node-problem.ts"), "utf8");
  const ofNodes = /switch \(problem.code\).*?\n}/s.exec(source)[0].match(/(?<=case ")[\w-]+/g);
  const printing = [
    ...Object.keys(SEQUENCE_PROBLEMS).map((code) => problem(code, figures)),
    ...ofNodes.map((code) => ({ ...figures, code })),
  ].filter((found) => describeProblem(found).includes("`ticketd "));
  const covered = Object.keys(STATES).flatMap((name) => /\((.*)\)$/.exec(name)[1].split(", "));
  expect(new Set(printing.map(({ code }) => code))).toEqual(new Set([...covered, ...APART]));
});
