// The first promise: a program written against the previous release keeps working.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { beforeAll, describe, expect, test } from "vitest";
import { Postgres } from "../support/postgres.js";
import { ROOT } from "../support/programs.js";
import { run } from "../support/resources.js";
import { ADMIN_TOKEN } from "../support/ticketd.js";
import { Application } from "./application.js";
import { Build, current } from "./build.js";
import { PREVIOUS } from "./releases.js";

const all = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const missing = (before, after) => before.filter((item) => !after.includes(item));

/** Each export of each entry point that has types. */
function exportsOf({ root, manifest }) {
  const entries = Object.entries(manifest.exports).filter(([, target]) => target.types);
  const files = entries.map(([, target]) => join(root, target.types));
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext, types: [] });
  const checker = program.getTypeChecker();
  return entries.flatMap(([path], at) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(files[at])))
      .map((symbol) => {
        const { flags } =
          symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
        const isPlainType = flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias);
        return {
          entry: path.slice(2),
          name: symbol.name,
          isPlainType,
          isClass: flags & ts.SymbolFlags.Class,
        };
      }),
  );
}

/** Lines that compile only if a released export is still there, and its type has only grown. */
function typeChecksOf({ entry, name, isPlainType, isClass }) {
  const [before, now] = [`${entry}Before${name}`, `${entry}Now${name}`];
  const lines = [
    `import type { ${name} as ${before} } from "released/${entry}";`,
    `import type { ${name} as ${now} } from "ticketd/${entry}";`,
  ];
  if (isPlainType || isClass) lines.push(`(key: keyof ${before}): keyof ${now} => key;`);
  // The generated types of a whole service gain a member with each new RPC.
  if (/Service(Client|Server|Service)$/.test(name)) {
    lines.push(`(value: ${before}): { [Key in keyof ${before}]: ${now}[Key] } => value;`);
  } else if (isPlainType) {
    lines.push(`(value: ${before}): ${now} => value;`);
  }
  return lines;
}

/** A line for each subcommand, flag and variable in the help of a command and of those under it. */
async function usageOf(build, command = []) {
  const help = (await build.mustRun(...command, "--help")).replace(/^Examples:.*/ms, "");
  const subcommands = help.includes("[command]") ? all(help, /^ {2}(?!help)([a-z][\w-]*)/gm) : [];
  const flags = all(help, /^ {2}(-.*?)(?: {2}|$)/gm).flatMap((usage) =>
    all(usage, /(?:^| )(-[\w-]+)/g).map((flag) => (usage.includes("<") ? `${flag} VALUE` : flag)),
  );
  const own = [...subcommands, ...flags, ...all(help, /env:\s+(\w+)/g)];
  const lines = own.map((word) => [...command, word].join(" "));
  for (const name of subcommands) lines.push(...(await usageOf(build, [...command, name])));
  return lines;
}

/** The path of every field in a JSON value, with the type of what it holds. */
function shapeOf(value, path = "") {
  if (value === null || typeof value !== "object") return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, item]) =>
    shapeOf(item, Array.isArray(value) ? `${path}[]` : `${path}.${key}`),
  );
}

describe(`against release ${PREVIOUS.version}`, () => {
  const released = Build.of(PREVIOUS);

  test("buf finds no breaking change", async () => {
    const args = ["breaking", "--against", released.root + "/proto", "proto"];
    const result = await run(join(ROOT, "node_modules/.bin/buf"), args, { cwd: ROOT });
    expect(result).toEqual({ code: 0, stdout: "", stderr: "" });
  });

  test("every export still exists, and a value of a released type still fits that type", async () => {
    expect(Object.keys(current.manifest.exports)).toEqual(
      expect.arrayContaining(Object.keys(released.manifest.exports)),
    );
    const exported = exportsOf(released);
    const entries = [...new Set(exported.map(({ entry }) => entry))];
    expect(entries.length).toBeGreaterThanOrEqual(4);
    for (const entry of entries) {
      const valuesOf = (build) => Object.keys(build.require(`ticketd/${entry}`));
      expect(missing(valuesOf(released), valuesOf(current)), entry).toEqual([]);
    }

    const source = exported.flatMap(typeChecksOf).join("\n");
    const application = new Application({ released, ticketd: current }, current);
    // A program's callback takes today's errors once it is compiled again, new reasons included.
    expect(await application.compile(source, "--strictFunctionTypes", "false")).toBe("");
  });

  test("every command, flag and variable still exists", async () => {
    const [before, now] = await Promise.all([usageOf(released), usageOf(current)]);
    expect(before).toEqual(
      expect.arrayContaining(["node recover --past VALUE", "serve TICKETD_DB", "-V"]),
    );
    expect(missing(before, now)).toEqual([]);
  });

  describe("on a cluster of each", () => {
    const clusters = new Map();
    beforeAll(async () => {
      const postgres = await Postgres.create();
      for (const build of [released, current]) {
        const url = await postgres.createDatabase();
        await build.mustRun("init", "--db", url);
        clusters.set(build, { url, server: await build.startServer("serve", "--db", url) });
      }
    });

    test.each([
      { library: "released", build: released },
      { library: "current", build: current },
    ])(
      "its typed program compiles with the $library library, and runs on both servers",
      async ({ build }) => {
        const application = new Application({ ticketd: build }, build);
        const source = readFileSync(join(import.meta.dirname, `programs/${PREVIOUS.version}.ts`));
        expect(await application.compile(source)).toBe("");
        for (const [serving, { server }] of clusters) {
          const result = await application.run(
            ADMIN_TOKEN,
            server.address,
            clusters.get(build).url,
          );
          expect(result, serving.root).toMatchObject({ code: 0, stdout: "done\n" });
        }
      },
    );

    test("the JSON of commands, the routes and the metrics keep every name", async () => {
      const namesOf = async (build) => {
        const { url, server } = clusters.get(build);
        const at = ["--server", server.address];
        const commands = [
          ["sequence", "create", "scripted", "--strategy", "auto-increment", ...at],
          ["sequence", "advance", "scripted", "--past", "10", ...at],
          ["sequence", "update", "scripted", "--headroom", "100000", ...at],
          ["sequence", "create", "daily", "--strategy", "ordered", "--dated", "day", ...at],
          ["sequence", "create", "bills", "--strategy", "gapless", "--template", "B{n}", ...at],
          ["number", "assign", "bills", "--key", "a", ...at],
          ["number", "find", "bills", "--key", "a", ...at],
          ["number", "advance", "bills", "--scope", "new", "--past", "5", ...at],
          ["parse", "bills", "B1", ...at],
          ["sequence", "show", "default", ...at],
          ["sequence", "list", ...at],
          ["status", ...at],
          ["node", "list", "--db", url],
          ["check", "--db", url],
          ["decode", (await build.mustRun("next", ...at)).trim()],
        ];
        const names = [];
        for (const args of commands) names.push(...shapeOf(await build.json(...args), args[0]));
        for (const path of ["/livez", "/readyz", "/metrics"]) {
          const response = await server.http(path);
          const metrics = all(await response.text(), /^# TYPE (ticketd_.*)/gm);
          names.push(`${path} ${response.status}`, ...metrics);
        }
        return names;
      };
      const [before, now] = await Promise.all([namesOf(released), namesOf(current)]);
      expect(before).toEqual(expect.arrayContaining(["check.ok: boolean", "/readyz 200"]));
      expect(missing(before, now)).toEqual([]);
    });
  });
});
