import { gunzipSync } from "node:zlib";
import { messageOf, quote, TicketdError } from "../../../client/common/errors.js";
import { MAX_REQUEST_BYTES } from "../../../client/common/limits.js";
import { readRequest } from "../../api/calls.js";
import type { Method } from "../../api/method.js";
import { type HttpError, httpErrorOf, refusal, TOO_LARGE } from "./failures.js";
import type { Route } from "./http-call.js";
import { type Codec, jsonCodec } from "./json-codec.js";
import { ASSIGN_PATH, assignRoute, NEXT_PATH, nextRoute } from "./plain-routes.js";

const POST_REQUIRED = refusal(
  "POST_REQUIRED",
  "use POST, as in curl -X POST. A cache may keep the answer to a GET, and would then " +
    "give out an ID twice",
);

const pathOf = (url: string) => url.replace(/\/?(\?.*)?$/, "");
const isUnder = (path: string, url: string) =>
  url.startsWith(path) && "/?".includes(url.charAt(path.length));

/** Hands each request to its route. */
export function routerOf(methods: readonly Method[]): Route {
  const [next, assign] = [nextRoute(methods), assignRoute(methods)];
  const unary = methods.filter(({ requestStream }) => !requestStream);
  const byPath = new Map(unary.map((method) => [method.path, connectRoute(method)]));

  function routeOf(url: string): Route | undefined {
    if (isUnder(NEXT_PATH, url)) return next;
    if (isUnder(ASSIGN_PATH, url)) return assign;
    return byPath.get(url) ?? byPath.get(pathOf(url));
  }

  function whyUnknown(path: string): string {
    const stream = methods.find((method) => method.path === path);
    if (stream)
      return `${stream.name} is a stream, which needs gRPC. Use NextBlocks or NextBatch here`;
    return (
      `there is no route ${quote(path)}. POST to ${NEXT_PATH}/SEQUENCE, ${ASSIGN_PATH}/SEQUENCE, or to one of ` +
      [...byPath.keys()].join(", ")
    );
  }

  return (call) => {
    const { url = "", method } = call.request;
    const route = routeOf(url);
    if (!route) call.refuse(refusal("UNKNOWN_ROUTE", whyUnknown(pathOf(url))));
    else if (method !== "POST") call.refuse(POST_REQUIRED);
    else route(call);
  };
}

/** What Connect's clients send unless they are told to use JSON. */
function binaryCodec(method: Method): Codec {
  return {
    contentType: "application/proto",
    read: (body) => readRequest(method, body),
    write: (response) => method.responseSerialize(response),
  };
}

/** A unary RPC in the Connect protocol: https://connectrpc.com/docs/protocol#unary-request */
function connectRoute(method: Method): Route {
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
