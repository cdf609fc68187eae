// A rule on imports that cannot resolve them passes everything, so it is tried on a small project.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ESLint } from "eslint";
import { expect, test } from "vitest";
import { ROOT } from "../support/programs.js";
import { tempDirectory } from "../support/resources.js";

test("lint refuses a cycle of imports, even one of types alone", async () => {
  const cwd = tempDirectory();
  const files = {
    "a.ts": 'import type { B } from "./b.js";\nexport type A = B[];\n',
    "b.ts": 'export type { C as B } from "./c.js";\n',
    "c.ts": 'import { type A } from "./a.js";\nexport interface C {\n  a: A;\n}\n',
    "outside.ts": 'export type { A } from "./a.js";\n',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const eslint = new ESLint({ cwd, overrideConfigFile: join(ROOT, "eslint.config.js") });
  const results = await eslint.lintFiles(Object.keys(files));
  const cycle = ["import-x/no-cycle"];
  expect(results.map(({ messages }) => messages.map(({ ruleId }) => ruleId))).toEqual([
    cycle,
    cycle,
    cycle,
    [],
  ]);
});
