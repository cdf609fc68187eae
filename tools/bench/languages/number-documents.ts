// number-documents.ts SERVER SEQUENCE COUNT SCOPE...: prints the documents a second of each scope.
import { createClient } from "../../../client/index.js";

const [server, sequence, count, ...scopes] = process.argv.slice(2);
const client = createClient({ servers: [server] });
for (const scope of scopes) {
  const documents = Array.from({ length: Number(count) }, (_, at) => ({
    key: String(at).padStart(36, "0"),
    scope,
    date: "2026-03-31",
  }));
  const startedMs = performance.now();
  const results = await client.assignBatch(sequence, documents);
  const cause = results.find((result) => result instanceof Error);
  if (cause || results.at(-1).number !== BigInt(count)) {
    throw new Error("the documents are not numbered in order", { cause });
  }
  console.log("ticketd", (documents.length * 1000) / (performance.now() - startedMs));
}
await client.close();
