import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import { createTypeScriptImportResolver } from "eslint-import-resolver-typescript";
import { importX } from "eslint-plugin-import-x";
import tseslint from "typescript-eslint";

/** The folders under each parent, lowest first. A folder imports only from those before it. */
const LAYERS = {
  client: [
    "common",
    "codec",
    "failover",
    "grpc",
    "batching",
    "prefetch",
    "numbers",
    "admin",
    "testing",
  ],
  server: ["core", "system", "postgres", "api", "transports", "monitor", "proxy", "cli"],
  "server/core": [
    "protocol",
    "standing",
    "cluster",
    "serving",
    "quorum",
    "strategies",
    "levelling",
    "catalog",
    "commands",
  ],
};

/** What a folder may not import besides, as [folder, pattern, why]. */
const BANS = [
  ["client", "(^|/)server/|^pg$", "The client loads no server code."],
  ...["common", "codec", "failover", "batching", "prefetch", "testing"].map((name) => [
    `client/${name}`,
    "^@grpc/",
    "In the client, only grpc/ knows grpc-js.",
  ]),
  ["server/api", "^@grpc/", "The API serves any transport."],
  [
    "server/core",
    "^(?!\\.|node:(assert|util))",
    "The core does no I/O: nodes and time are handed in.",
  ],
  [
    "server/core",
    "/proto/|/client/(?!common/|codec/)",
    "The core takes only the client's pure parts.",
  ],
];

/** A user's test may replace these, and the client must work meanwhile. */
const FAKED_BY_TESTS = [
  "setTimeout",
  "setInterval",
  "setImmediate",
  "clearTimeout",
  "clearInterval",
  "performance",
];

const upwardImports = Object.entries(LAYERS).flatMap(([parent, names]) =>
  names
    .slice(0, -1)
    .map((name, at) => [
      `${parent}/${name}`,
      `^(\\.\\./)+(${names.slice(at + 1).join("|")})/`,
      `In ${parent}/, imports run one way: ${names.toReversed().join(" → ")}.`,
    ]),
);

/** A later setting replaces an earlier one, so each folder repeats the rules of those around it. */
const rules = [...BANS, ...upwardImports];
const importRules = [...new Set(rules.map(([folder]) => folder))].sort().map((folder) => {
  const patterns = rules
    .filter(([around]) => `${folder}/`.startsWith(`${around}/`))
    .map(([, regex, message]) => ({ regex, message }));
  return { files: [`${folder}/**`], rules: { "no-restricted-imports": ["error", { patterns }] } };
});

export default defineConfig(
  { ignores: ["dist/", "proto/gen/", ".tools/"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ["{client,examples,proto,server}/**/*.ts"],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/no-unnecessary-condition": [
        "error",
        { allowConstantLoopConditions: true },
      ],
    },
  },
  importRules,
  {
    files: ["client/**"],
    ignores: ["client/codec/**", "client/common/real-time.ts"],
    rules: {
      "no-restricted-globals": [
        "error",
        ...FAKED_BY_TESTS.map((name) => ({ name, message: "Import it from common/real-time.js." })),
      ],
    },
  },
  {
    files: ["**/*.ts"],
    plugins: { "import-x": importX },
    settings: {
      "import-x/extensions": [".ts"],
      "import-x/resolver-next": [createTypeScriptImportResolver()],
    },
    rules: { "import-x/no-cycle": ["error", { includeTypes: true, ignoreExternal: true }] },
  },
);
