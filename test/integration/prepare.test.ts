// npm's `prepare` script, in a small project whose build only copies a file.
import { cpSync, existsSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/programs.js";
import { mustRun, tempDirectory } from "../support/resources.js";

test("builds for npx only after a change, and always for an install or a pack", async () => {
  const cwd = tempDirectory();
  const at = (path) => join(cwd, path);
  const build = "mkdir -p dist/server && cp server/a.ts dist/server/a.js && printf . >> builds";
  writeFileSync(at("package.json"), JSON.stringify({ type: "module", scripts: { build } }));
  cpSync(join(ROOT, "tools/prepare.js"), at("tools/prepare.js"));
  mkdirSync(at("server"));
  writeFileSync(at("server/a.ts"), "old");
  const buildsAfter = async (npm_command) => {
    await mustRun(process.execPath, ["tools/prepare.js"], {
      cwd,
      env: { ...process.env, npm_command },
    });
    return readFileSync(at("builds"), "utf8").length;
  };

  expect([await buildsAfter("exec"), await buildsAfter("exec")]).toEqual([1, 1]);

  writeFileSync(at("dist/server/moved.js"), "");
  expect([await buildsAfter("ci"), await buildsAfter("pack")]).toEqual([2, 3]);
  expect(existsSync(at("dist/server/moved.js"))).toBe(false);

  writeFileSync(at("server/a.ts"), "new");
  utimesSync(at("server/a.ts"), new Date(), new Date(Date.now() + 1000));
  expect([await buildsAfter("exec"), readFileSync(at("dist/server/a.js"), "utf8")]).toEqual([
    4,
    "new",
  ]);
});
