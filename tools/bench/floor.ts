// floor.ts ADDRESS: grpc-js and the generated encoders, with handlers that do nothing.
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { IdServiceService } from "ticketd/stubs";

const one = { id: 2n ** 40n };
const block = { blocks: [{ first: one.id, step: 1n, count: 1 }], maxAgeMs: 0 };
const batch = { ids: Array.from({ length: 10_000 }, (_, at) => one.id + BigInt(at)) };

const server = new Server({ "grpc.enable_channelz": 0 });
server.addService(IdServiceService, {
  next: (_, reply) => reply(null, one),
  streamBlocks: (call) => call.on("data", () => call.write(block)),
  nextBatch: (_, reply) => reply(null, batch),
});
server.bindAsync(process.argv[2], ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
  console.log("listening");
});
