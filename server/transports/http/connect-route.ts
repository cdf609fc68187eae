// A unary RPC in the Connect protocol: https://connectrpc.com/docs/protocol#unary-request
import { gunzipSync } from "node:zlib";
import { messageOf, quote, TicketdError } from "../../../client/common/errors.js";
import { MAX_REQUEST_BYTES } from "../../../client/common/limits.js";
import { readRequest } from "../../api/calls.js";
import type { Method } from "../../api/method.js";
import { type HttpError, httpErrorOf, refusal, TOO_LARGE } from "./failures.js";
import type { Codec, Route } from "./http-call.js";
import { jsonCodec } from "./json-codec.js";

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
    const { headers } = call.request;
    const { "content-type": type = "", "content-encoding": encoding = "" } = headers;
    const codec = codecs.get(type) ?? codecs.get(type.replace(/\s*;.*/, "").toLowerCase());
    const gzipped = encoding.toLowerCase() === "gzip";
    if (!codec) {
      call.refuse(
        refusal("UNSUPPORTED_TYPE", `send "content-type: application/json"; got ${quote(type)}`),
      );
    } else if (!gzipped && encoding && encoding.toLowerCase() !== "identity") {
      const message = `the content-encoding must be gzip or identity; got ${quote(encoding)}`;
      call.refuse(refusal("UNSUPPORTED_ENCODING", message));
    } else {
      call.readBody((sent) => {
        // Connect leaves an empty body as it is, whatever the header says.
        const body = gzipped && sent.length > 0 ? gunzipped(sent) : sent;
        if (Buffer.isBuffer(body)) call.answer(method, codec.read(body), codec);
        else call.refuse(body);
      });
    }
  };
}

function gunzipped(body: Buffer): Buffer | HttpError {
  try {
    return gunzipSync(body, { maxOutputLength: MAX_REQUEST_BYTES });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") return TOO_LARGE;
    const message = `the body is not gzip, as its content-encoding says (${messageOf(error)})`;
    return httpErrorOf(new TicketdError("MALFORMED_MESSAGE", message));
  }
}
