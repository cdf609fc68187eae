import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { IdServiceService } from "ticketd/stubs";
import { framed } from "../../test/support/grpc-frames.js";
import { programs } from "../../test/support/programs.js";
import { mustRun, tempDirectory } from "../../test/support/resources.js";

const rateIn = (output) => Number(/([\d.]+) req\/s/.exec(output)[1]);

/** Gives a function that posts `calls` times over HTTP/1.1, and resolves to the answers a second. */
export function http1Load(url, { calls, atOnce }) {
  const flags = ["--h1", "-n", calls, "-c", atOnce, "-H", ":method: POST"].map(String);
  return async () => {
    const output = await mustRun(programs.h2load, [...flags, url]);
    assert(output.includes(`status codes: ${calls} 2xx`), `some calls failed:\n${output}`);
    return rateIn(output);
  };
}

/**
 * Gives a function that makes `calls` unary calls, and resolves to the IDs a second. h2load does not
 * read answers, so this checks that their bytes add up to the IDs asked for.
 */
export function h2load({ address }, { sequence, count, calls, atOnce }) {
  const method = count ? IdServiceService.nextBatch : IdServiceService.next;
  // The frame's header, then the IDs: each with a tag, as ts-proto writes them, or packed behind one.
  const sizes = [5 + 9 * (count ?? 1), 5 + 4 + 8 * count];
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
    assert(
      sizes.some((size) => output.includes(`(${calls * size}) data`)),
      `some answers were not whole:\n${output}`,
    );
    return (count ?? 1) * rateIn(output);
  };
}
