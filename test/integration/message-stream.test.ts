import { Client, credentials, Metadata } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import { MessageStream } from "../../client/grpc/message-stream.js";
import { IdServiceService } from "../../proto/index.js";
import { serve } from "../support/in-process.js";
import { defer } from "../support/resources.js";

test("what is written before it has connected arrives whole and in order, and then the end", async () => {
  const server = await serve({ inMemory: true });
  const client = new Client(server.address, credentials.createInsecure());
  defer(() => client.close());
  const method = IdServiceService.streamBlocks;
  const counts = [];
  const status = await new Promise((onReceiveStatus) => {
    const stream = new MessageStream(client, method, new Metadata(), {
      onReceiveMetadata() {},
      onReceiveMessage: ({ blocks }) => counts.push(blocks.reduce((n, { count }) => n + count, 0)),
      onReceiveStatus,
    });
    for (const count of [3, 1, 2])
      stream.write(method.requestSerialize({ sequence: "default", count }));
    stream.end();
  });
  expect([status.code, counts]).toEqual([0, [3, 1, 2]]);
});
