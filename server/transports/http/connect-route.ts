// A unary RPC in the Connect protocol: https://connectrpc.com/docs/protocol#unary-request
import { quote } from "../../../client/common/errors.js";
import { readRequest } from "../../api/calls.js";
import type { Method } from "../../api/method.js";
import { refusal } from "./failures.js";
import type { Format } from "./http-call.js";
import { jsonCodec } from "./json-codec.js";
import type { Route } from "./routes.js";

export interface Codec extends Format {
  /** The request, or the error to answer with. */
  read(body: Buffer): unknown;
}

/** What Connect's clients send unless they are told to use JSON. */
function binaryCodec(method: Method): Codec {
  return {
    contentType: "application/proto",
    read: (body) => readRequest(method, body),
    write: (response) => method.responseSerialize(response),
  };
}

export function connectRoute(method: Method): Route {
  const codecs = new Map([jsonCodec(method), binaryCodec(method)].map((c) => [c.contentType, c]));
  return (call) => {
    const { "content-type": type = "", "content-encoding": encoding } = call.request.headers;
    const codec = codecs.get(type) ?? codecs.get(type.replace(/\s*;.*/, "").toLowerCase());
    if (!codec) {
      call.refuse(
        refusal("UNSUPPORTED_TYPE", `send "content-type: application/json"; got ${quote(type)}`),
      );
    } else if (encoding && encoding.toLowerCase() !== "identity") {
      call.refuse(
        refusal(
          "UNSUPPORTED_ENCODING",
          `the only content-encoding is identity; got ${quote(encoding)}. Send the body as it is`,
        ),
      );
    } else {
      call.readBody((body) => call.answer(method, codec.read(body), codec));
    }
  };
}
