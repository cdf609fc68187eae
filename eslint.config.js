import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";

const forbidImports = (files, group, message) => ({
  files,
  rules: { "no-restricted-imports": ["error", { patterns: [{ group, message }] }] },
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
  forbidImports(["client/**"], ["**/server/**", "pg"], "The client loads no server code."),
  forbidImports(
    ["server/core/**"],
    ["node:*", "!node:assert", "!node:util", "pg", "@grpc/*", "**/postgres/*", "**/grpc/*"],
    "The core does no I/O: its nodes and its clock are handed in.",
  ),
);
