// `npm run pack:client`: writes the tarball of `ticketd-client` into the checkout's root.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const ROOT = join(import.meta.dirname, "..");
const ENTRIES = {
  ".": "client/index",
  "./codec": "client/codec/index",
  "./stubs": "proto/index",
  "./testing": "client/testing/index",
};
const DEPENDENCIES = [
  "@bufbuild/protobuf",
  "@grpc/grpc-js",
  "@opentelemetry/api",
  "@types/node",
  "fastest-levenshtein",
  "valibot",
];
/** It is ESM only, which Jest cannot `require`, so the package has its own copy of what it uses. */
const INLINED = "@noble/ciphers";

const run = (command, args) => execFileSync(command, args, { cwd: ROOT, stdio: "inherit" });
const writeJson = (path, value) => writeFileSync(path, `${JSON.stringify(value, null, 2)}\n`);

/** Compiles afresh, since dist/ may hold files that the source no longer has. */
function buildEsm(stage) {
  const config = join(stage, "tsconfig.json");
  writeJson(config, {
    extends: join(ROOT, "tsconfig.json"),
    compilerOptions: {
      noEmit: false,
      declaration: true,
      outDir: join(stage, "esm"),
    },
    include: Object.values(ENTRIES).map((entry) => join(ROOT, `${entry}.ts`)),
  });
  run("npx", ["tsc", "-p", config, "--noCheck"]);
}

/** File by file, not a bundle for each entry, so that all entries share one `TicketdError`. */
async function buildBoth(stage) {
  const esm = join(stage, "esm");
  cpSync(esm, join(stage, "cjs"), { recursive: true });
  writeJson(join(stage, "cjs/package.json"), { type: "commonjs" });
  const files = readdirSync(esm, { recursive: true }).filter((file) => file.endsWith(".js"));
  const keepImports = ({ kind, path, importer }) => ({
    external:
      kind !== "entry-point" && !path.startsWith(INLINED) && !importer.includes("node_modules"),
  });
  // The second replaces the files that both are made from.
  for (const format of ["cjs", "esm"]) {
    await build({
      absWorkingDir: ROOT,
      entryPoints: files.map((file) => join(esm, file)),
      outdir: join(stage, format),
      allowOverwrite: true,
      format,
      platform: "node",
      bundle: true,
      plugins: [{ name: "keep", setup: (b) => b.onResolve({ filter: /./ }, keepImports) }],
    });
  }
  cpSync(join(ROOT, "node_modules", INLINED, "LICENSE"), join(stage, "LICENSE.noble-ciphers"));
}

function manifest() {
  const { version, engines, dependencies } = JSON.parse(readFileSync(join(ROOT, "package.json")));
  const exports = Object.entries(ENTRIES).map(([path, entry]) => [
    path,
    { import: `./esm/${entry}.js`, require: `./cjs/${entry}.js` },
  ]);
  const subpaths = Object.entries(ENTRIES)
    .filter(([path]) => path !== ".")
    .map(([path, entry]) => [path.slice(2), [`cjs/${entry}.d.ts`]]);
  return {
    name: "ticketd-client",
    version,
    description: "The client, codec and gRPC stubs of ticketd, a unique-ID service",
    type: "module",
    engines,
    exports: { ...Object.fromEntries(exports), "./package.json": "./package.json" },
    // These two are for TypeScript's node10 resolution, which ignores `exports`.
    main: `./cjs/${ENTRIES["."]}.js`,
    typesVersions: { "*": Object.fromEntries(subpaths) },
    files: ["esm", "cjs", "LICENSE.*"],
    dependencies: Object.fromEntries(DEPENDENCIES.map((name) => [name, dependencies[name]])),
  };
}

// A fixed place, since esbuild names each source's path in its output.
const stage = join(ROOT, "dist/ticketd-client");
rmSync(stage, { recursive: true, force: true });
mkdirSync(stage, { recursive: true });
try {
  buildEsm(stage);
  await buildBoth(stage);
  writeJson(join(stage, "package.json"), manifest());
  cpSync(join(ROOT, "docs/client.md"), join(stage, "README.md"));
  run("npm", ["pack", "--silent", stage]);
} finally {
  rmSync(stage, { recursive: true, force: true });
}
