import { readFileSync } from "node:fs";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import type { Server } from "@grpc/grpc-js";
import { ReflectionService } from "@grpc/reflection";
import { packageFile } from "../../system/package-files.js";

/** A descriptor set is one repeated field, whose elements are the files. */
function filesOf(path: string): Buffer[] {
  const reader = new BinaryReader(readFileSync(packageFile(path)));
  const files = [];
  while (reader.pos < reader.len) {
    reader.tag();
    files.push(Buffer.from(reader.bytes()));
  }
  return files;
}

/** Serves buf's descriptors: those that proto-loader makes break on imports such as Timestamp. */
export function addReflection(server: Pick<Server, "addService">, served: readonly string[]): void {
  const fileDescriptorProtos = ["proto/gen/ticketd.binpb", "proto/gen/health.binpb"].flatMap(
    filesOf,
  );
  const all = {
    format: "Protocol Buffer 3 EnumDescriptorProto",
    type: {},
    fileDescriptorProtos,
  } as const;
  const services = ["grpc.health.v1.Health", ...served.toSorted()];
  new ReflectionService({ all }, { services }).addToServer(server);
}
