import type { IncomingMessage, ServerResponse } from "node:http";
import { CLUSTER_HEADER, REASON_TRAILER } from "../../../client/common/reasons.js";
import { type Calls, MAX_REQUEST_BYTES } from "../../api/calls.js";
import type { Call, Method } from "../../api/method.js";
import { type HttpError, httpErrorOf, refusal } from "./failures.js";
import type { Turns } from "./turns.js";

/** How a response becomes a body. */
export interface Format<Response = unknown> {
  readonly contentType: string;
  write(response: Response): string | Buffer;
}

/** Longer than the 60 s of common load balancers, so that they close first and lose no request. */
export const IDLE_MS = 65_000;

/** Above this many IDs, turning them into text holds up other calls. */
const LONG_BATCH = 1000;

const NO_BODY: Buffer = Buffer.alloc(0);

/** One HTTP request and its answer. */
export class HttpCall implements Call {
  /** Nineteen digits, two quotes and a comma. */
  readonly bytesAnId = 22;
  readonly request: IncomingMessage;
  readonly authorization: string | undefined;
  readonly cluster: string | undefined;
  readonly #calls: Calls;
  readonly #turns: Turns;
  readonly #response: ServerResponse;

  constructor(calls: Calls, turns: Turns, request: IncomingMessage, response: ServerResponse) {
    this.#calls = calls;
    this.#turns = turns;
    this.request = request;
    this.#response = response;
    this.authorization = request.headers.authorization;
    this.cluster = request.headers[CLUSTER_HEADER] as string | undefined;
  }

  get cancelled(): boolean {
    return this.request.socket.destroyed;
  }

  peer(): string {
    const { remoteAddress, remotePort = 0 } = this.request.socket;
    return remoteAddress ? `${remoteAddress}:${remotePort}` : "unknown";
  }

  onEnd(callback: () => void): void {
    if (this.#response.destroyed) queueMicrotask(callback);
    else this.#response.once("close", callback);
  }

  closeAfterAnswer(): void {
    this.#response.shouldKeepAlive = false;
  }

  /** Calls back with the whole body, unless that is over the limit or never arrives. */
  readBody(callback: (body: Buffer) => void): void {
    const { request } = this;
    const declared = Number(request.headers["content-length"] ?? 0);
    if (declared > MAX_REQUEST_BYTES) {
      this.#refuseSize();
      return;
    }
    if (declared === 0 && request.headers["transfer-encoding"] === undefined) {
      callback(NO_BODY);
      return;
    }
    let body = NO_BODY;
    let length = 0;
    const finish = () => callback(length === body.length ? body : body.subarray(0, length));
    const add = (chunk: Buffer) => {
      if (length + chunk.length > MAX_REQUEST_BYTES) {
        request.off("data", add).off("end", finish);
        this.#refuseSize();
      } else if (chunk.length === declared) {
        body = chunk;
      } else {
        // One buffer, since a list of one-byte chunks would weigh a hundred times the limit.
        if (length === 0) body = Buffer.allocUnsafe(declared || MAX_REQUEST_BYTES);
        chunk.copy(body, length);
      }
      length += chunk.length;
    };
    request.on("data", add).on("end", finish);
  }

  answer<Response>(method: Method, request: unknown, format: Format<Response>): void {
    this.#calls.answer(method, request, this, (error, response) => {
      if (error) {
        this.#fail(httpErrorOf(error));
        return;
      }
      const send = () => {
        if (this.cancelled) return;
        this.#send(200, ["content-type", format.contentType], format.write(response as Response));
      };
      const { count = 1 } = request as { count?: number };
      if (count > LONG_BATCH) this.#turns.inOwnTurn(send);
      else this.#turns.withTheOthers(send);
    });
  }

  /** For a request that reaches no method. */
  refuse(failure: HttpError): void {
    this.#calls.observer?.failed(failure.reason);
    this.#fail(failure);
  }

  #refuseSize(): void {
    // The rest is read and dropped until the request's time is up. Closing at once would reset the
    // connection, and the caller would not see why.
    this.refuse(refusal("REQUEST_TOO_LARGE", `a body has at most ${MAX_REQUEST_BYTES} bytes`));
  }

  #fail({ status, code, reason, message, headers = [] }: HttpError): void {
    this.#send(
      status,
      ["content-type", "application/json", REASON_TRAILER, reason, ...headers],
      `${JSON.stringify({ code, message })}\n`,
    );
  }

  #send(status: number, headers: string[], body: string | Buffer): void {
    const clusterId = this.#calls.clusterId();
    if (clusterId) headers.push(CLUSTER_HEADER, clusterId);
    headers.push("content-length", String(Buffer.byteLength(body)));
    if (this.#calls.draining) this.closeAfterAnswer();
    this.#response.writeHead(status, headers).end(body);
    // Ends a caller that has stopped reading. `server.timeout` would cost every request a timer.
    if (this.#response.writableLength > 0) this.#response.setTimeout(IDLE_MS);
  }
}
