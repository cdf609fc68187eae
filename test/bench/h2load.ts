import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { IdServiceService } from "ticketd/stubs";
import { framed } from "../support/grpc-frames.js";
import { programs } from "../support/programs.js";
import { mustRun, tempDirectory } from "../support/resources.js";

/**
 * Gives a function that makes `calls` unary calls, and resolves to the IDs a second. h2load does not
 * read answers, so this checks that their bytes add up to the IDs asked for.
 */
export function h2load({ address }, { sequence, count, calls, atOnce }) {
  const method = count ? IdServiceService.nextBatch : IdServiceService.next;
  const response = count ? { ids: Array(count).fill(1n) } : { id: 1n };
  const bytes = calls * framed(method.responseSerialize(response)).length;
  const body = join(tempDirectory(), "request");
  writeFileSync(body, framed(method.requestSerialize({ sequence, count })));
  const headers = ["-H", "content-type: application/grpc", "-H", "te: trailers"];
  const load = ["-n", calls, "-c", 4, "-m", atOnce / 4].map(String);
  return async () => {
    const output = await mustRun(programs.h2load, [
      ...load,
      ...headers,
      "-d",
      body,
      `http://${address}${method.path}`,
    ]);
    assert(output.includes(`(${bytes}) data`), `some answers were not whole:\n${output}`);
    return (count ?? 1) * Number(/([\d.]+) req\/s/.exec(output)[1]);
  };
}
