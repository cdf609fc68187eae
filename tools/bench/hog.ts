// hog.ts ADDRESS SEQUENCE: asks for the largest batches of both kinds, four of each at once, and
// prints the count of each batch that it gets.
import { Client, credentials } from "@grpc/grpc-js";
import { IdServiceService } from "ticketd/stubs";

const [address, sequence] = process.argv.slice(2);
const channel = new Client(address, credentials.createInsecure());
const { nextBatch, streamBlocks } = IdServiceService;
const unread = (bytes) => bytes;

function batch(count) {
  channel.makeUnaryRequest(
    nextBatch.path,
    nextBatch.requestSerialize,
    unread,
    { sequence, count },
    (error) => {
      if (error) throw error;
      console.log(count);
      batch(count);
    },
  );
}

function blocks(count) {
  const stream = channel.makeBidiStreamRequest(
    streamBlocks.path,
    streamBlocks.requestSerialize,
    unread,
  );
  stream.write({ sequence, count });
  stream.on("data", () => {
    console.log(count);
    stream.write({ sequence, count });
  });
}

for (let caller = 0; caller < 4; caller++) {
  batch(100_000);
  blocks(1_000_000);
}
