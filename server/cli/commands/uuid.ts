import { Argument } from "commander";
import * as uuids from "uuid";
import { quote } from "../../../client/common/errors.js";
import { command, flag, UsageError } from "../input/usage.js";
import { oneOf, wholeNumber } from "../input/values.js";
import { LINES_A_WRITE, printLines } from "../output/output.js";

const parseVersion = oneOf("v1", "v3", "v4", "v5", "v6", "v7", "nil");
type Version = ReturnType<typeof parseVersion>;

/** From RFC 9562, section 6.6. */
const NAMESPACES = new Map([
  ["dns", uuids.v5.DNS],
  ["url", uuids.v5.URL],
  ["oid", "6ba7b812-9dad-11d1-80b4-00c04fd430c8"],
  ["x500", "6ba7b814-9dad-11d1-80b4-00c04fd430c8"],
]);

export const uuid = command("uuid", {
  description: "print UUIDs, one a line",
  examples: ["uuid v7 --count 3", "uuid v5 --namespace dns --name www.example.com"],
  args: [
    new Argument("[version]", "v1, v3, v4, v5, v6, v7 or nil")
      .argParser((text) => parseVersion(text.replace(/^(?=\d)/, "v")))
      .default("v4"),
  ],
  flags: {
    namespace: flag("<namespace>", "for v3 and v5: dns, url, oid, x500 or a UUID"),
    name: flag("<text>", "for v3 and v5: the name to hash"),
    count: flag("<number>", "how many", wholeNumber({ min: 1, max: 1e9 })).default(1),
  },
  async run({ namespace, name, count }, version: Version) {
    const generate = generatorOf(version, namespace, name);
    for (let left = count; left > 0; left -= LINES_A_WRITE) {
      await printLines(Array.from({ length: Math.min(left, LINES_A_WRITE) }, generate));
    }
  },
});

function generatorOf(version: Version, namespace?: string, name?: string): () => string {
  if (version !== "v3" && version !== "v5") {
    if ((namespace ?? name) !== undefined) {
      throw new UsageError(`--namespace and --name apply to v3 and v5, not to ${version}`);
    }
    const generate: () => string = version === "nil" ? () => uuids.NIL : uuids[version];
    return () => generate();
  }
  if (namespace === undefined || name === undefined) {
    throw new UsageError(`${version} is a hash, and needs --namespace and --name`);
  }
  const tidied = namespace.trim().toLowerCase();
  const hex = (NAMESPACES.get(tidied) ?? tidied).replace(/^urn:uuid:|[{}-]/g, "");
  if (!/^[\da-f]{32}$/.test(hex)) {
    throw new UsageError(
      `--namespace must be dns, url, oid, x500 or a UUID; got ${quote(namespace)}`,
    );
  }
  return () => uuids[version](name, Buffer.from(hex, "hex"));
}
