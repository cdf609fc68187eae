// hog.ts ADDRESS SEQUENCE ids|texts: asks for the largest batches, eight at once, and prints the
// count of each batch that it gets.
import { Client, credentials } from "@grpc/grpc-js";
import { IdServiceService } from "ticketd/stubs";

const [address, sequence, kind] = process.argv.slice(2);
const channel = new Client(address, credentials.createInsecure());
const { nextBatch, nextText, streamBlocks } = IdServiceService;
const unread = (bytes) => bytes;

function batch(method, count) {
  channel.makeUnaryRequest(
    method.path,
    method.requestSerialize,
    unread,
    { sequence, count },
    (error) => {
      if (error) throw error;
      console.log(count);
      batch(method, count);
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
  if (kind === "texts") {
    batch(nextText, 1000);
    batch(nextText, 1000);
  } else {
    batch(nextBatch, 100_000);
    blocks(1_000_000);
  }
}
