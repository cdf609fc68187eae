import { createRequire } from "node:module";
import { dirname, join } from "node:path";

// Resolved by the package's own name, which works alike from the source and from dist/.
const require = createRequire(import.meta.url);
const root = dirname(require.resolve("ticketd/package.json"));

export const { version: VERSION } = require("ticketd/package.json") as { version: string };

export function packageFile(path: string): string {
  return join(root, path);
}
