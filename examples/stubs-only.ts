// ticketd through the generated stubs alone: one server, and no failover.
// node dist/examples/stubs-only.js [HOST:PORT]
import { credentials } from "@grpc/grpc-js";
import { IdServiceClient } from "ticketd/stubs";

const ids = new IdServiceClient(process.argv[2] ?? "127.0.0.1:50051", credentials.createInsecure());

ids.next({ sequence: "default" }, (error, response) => {
  ids.close();
  if (error) throw error;
  console.log(String(response.id));
});
