import type { ServerDuplexStream } from "@grpc/grpc-js";
import type { TicketdError } from "../../../client/common/errors.js";
import type { Drawn } from "../../api/encode.js";
import type { Method } from "../../api/method.js";
import type { Answers } from "./answers.js";
import { GrpcCall } from "./grpc-call.js";
import type { Streams } from "./streams.js";

/** Responses that a caller may leave unread before the server stops reading its requests. */
const MAX_UNSENT = 4;
const WORKING: Drawn = { blocks: [], maxAgeMs: 0, working: true };

/** A handler that answers each request of a stream with one response, in order. */
export function requestStream(method: Method, answers: Answers, streams: Streams) {
  return (stream: ServerDuplexStream<unknown, unknown>): void => {
    const call = new GrpcCall(stream, () => unsent === 0 && write(WORKING));
    let answering = false;
    let unsent = 0;
    /** Set once the stream is to end, which waits for the request in hand. */
    let end: (() => void) | undefined;
    const endWith = (last: () => void) => {
      if (end) return;
      end = last;
      if (!answering) end();
    };
    const mayRead = () => !answering && !end && unsent < MAX_UNSENT;
    const sent = () => {
      unsent--;
      if (mayRead()) stream.resume();
    };
    const write = (response: unknown) => {
      answers.begin(call);
      unsent++;
      stream.write(response, sent);
    };
    const reply = (error: TicketdError | undefined, response?: unknown) => {
      answering = false;
      if (error) end = () => stream.emit("error", answers.statusOf(error));
      else write(response);
      if (end) end();
      else if (mayRead()) stream.resume();
    };
    if (!streams.admit(call, method.right, endWith)) return;
    stream.on("end", () => endWith(() => stream.end(answers.headers())));
    stream.on("data", (request: unknown) => {
      if (end) return;
      answering = true;
      // Admits each request anew, so that a token which is rotated out stops on open streams too.
      answers.calls.answer(method, request, call, reply);
      if (!mayRead()) stream.pause();
    });
  };
}
