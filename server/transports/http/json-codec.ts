// Messages as proto3 JSON. ts-proto's own JSON checks no types, and gets durations wrong, so they go
// through protobuf-es by way of their binary form.
import { readFileSync } from "node:fs";
import {
  createFileRegistry,
  type DescMessage,
  type DescMethod,
  fromBinary,
  fromJson,
  type JsonValue,
  toBinary,
  toJsonString,
} from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { idsOf } from "../../../client/common/blocks/block.js";
import { messageOf, TicketdError } from "../../../client/common/errors.js";
import type { Drawn } from "../../api/encode.js";
import type { Method } from "../../api/method.js";
import { packageFile } from "../../system/package-files.js";
import type { Format } from "./http-call.js";

export interface Codec extends Format {
  /** The request, or the error to answer with. */
  read(body: Buffer): object;
}

export const REGISTRY = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, readFileSync(packageFile("proto/gen/ticketd.binpb"))),
);

/** It drops a byte-order mark. Mending broken text would make one key of two. */
const UTF8 = new TextDecoder("utf-8", { fatal: true });

/** Nearly every request of `Next`. Reading it the long way would take longer than all the rest. */
const PLAIN_NEXT = /^\{"sequence": ?"([\w.-]*)"\}$/;

export function jsonCodec(method: Method): Codec {
  const { methods = [] } = REGISTRY.getService(method.service) ?? {};
  const { input, output } = methods.find(({ name }) => name === method.name) as DescMethod;
  const codec: Codec = {
    contentType: "application/json",
    read(body) {
      try {
        return method.requestDeserialize(binaryOf(input, body));
      } catch (error) {
        return malformed(input, body, error);
      }
    },
    // Zeros are written out, so that a reader with no schema finds `created: false` or `worker: 0`.
    write: (response) =>
      toJsonString(output, fromBinary(output, method.responseSerialize(response)), {
        alwaysEmitImplicit: true,
      }),
  };
  if (method.name === "NextBatch") {
    return { ...codec, write: ({ blocks }: Drawn) => `{"ids":["${idsOf(blocks).join('","')}"]}` };
  }
  if (method.name !== "Next") return codec;
  return {
    ...codec,
    read(body) {
      const sequence = PLAIN_NEXT.exec(body.toString("latin1"))?.[1];
      return sequence === undefined ? codec.read(body) : { sequence };
    },
    write: ({ blocks }: Drawn) => `{"id":"${blocks[0]?.first ?? 0n}"}`,
  };
}

/** An unknown field is refused: a misspelt option would make a sequence that is wrong for good. */
function binaryOf(type: DescMessage, body: Buffer): Buffer {
  const json = JSON.parse(UTF8.decode(body).trim() || "{}", refuseRounded) as JsonValue;
  return Buffer.from(toBinary(type, fromJson(type, json)));
}

function refuseRounded(key: string, value: unknown): unknown {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  throw new RangeError(`${key} is a number above 2^53, which loses digits. Put it in quotes`);
}

function malformed(type: DescMessage, body: Buffer, cause: unknown): TicketdError {
  // The parsers quote what they cannot read.
  const why = /secret"?\s*:/i.test(body.toString())
    ? "the cause is left out, as it may quote the secret, which is in base64"
    : messageOf(cause).slice(0, 300);
  const fields = type.fields.map(({ jsonName }) => jsonName).join(", ") || "none";
  return new TicketdError(
    "MALFORMED_MESSAGE",
    `the body is not a ${type.name} in JSON (${why}). Its fields: ${fields}`,
  );
}
