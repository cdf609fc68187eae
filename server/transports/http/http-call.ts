import type { IncomingMessage, ServerResponse } from "node:http";
import { quote, TicketdError } from "../../../client/common/errors.js";
import { MAX_REQUEST_BYTES } from "../../../client/common/limits.js";
import { clearTimeout, performance, setTimeout } from "../../../client/common/real-time.js";
import { CLUSTER_HEADER } from "../../../client/common/reasons.js";
import type { Calls } from "../../api/calls.js";
import { type Call, FORWARDING_HEADERS, type Method } from "../../api/method.js";
import { type HttpError, httpErrorOf, TOO_LARGE } from "./failures.js";
import { sendInOwnTurn, sendWithTheOthers } from "./turns.js";

/** How a response becomes a body. */
export interface Format<Response = unknown> {
  readonly contentType: string;
  write(response: Response): string | Buffer;
}

export type Route = (call: HttpCall) => void;

/** Longer than the 60 s of common load balancers, so that they close first and lose no request. */
export const IDLE_MS = 65_000;

/** Above this many IDs, turning them into text holds up other calls. */
const LONG_BATCH = 1000;

/** Ten digits of milliseconds would overflow a timer, and no call takes a day. */
const MAX_TIMEOUT_MS = 86_400_000;

const NO_BODY: Buffer = Buffer.alloc(0);

/** One HTTP request and its answer. */
export class HttpCall implements Call {
  /** Nineteen digits, two quotes and a comma. */
  readonly bytesAnId = 22;
  readonly request: IncomingMessage;
  readonly authorization: string | undefined;
  readonly cluster: string | undefined;
  deadlineMs: number | undefined;
  readonly #calls: Calls;
  readonly #response: ServerResponse;

  constructor(calls: Calls, request: IncomingMessage, response: ServerResponse) {
    this.#calls = calls;
    this.request = request;
    this.#response = response;
    this.authorization = request.headers.authorization;
    this.cluster = request.headers[CLUSTER_HEADER] as string | undefined;
  }

  get cancelled(): boolean {
    // Node ends its side as soon as the caller does, and closes the socket only later.
    return !this.request.socket.writable || this.#response.headersSent;
  }

  get forwarded(): boolean {
    const { headers, httpVersion } = this.request;
    // Unless it is told otherwise, nginx adds no header, and speaks HTTP/1.0 as no client does.
    return httpVersion === "1.0" || FORWARDING_HEADERS.some((name) => name in headers);
  }

  peer(): string {
    const { remoteAddress, remotePort = 0 } = this.request.socket;
    return remoteAddress ? `${remoteAddress}:${remotePort}` : "unknown";
  }

  onEnd(callback: () => void): void {
    if (this.#response.destroyed) queueMicrotask(callback);
    else this.#response.once("close", callback);
  }

  /** Answers with TIMEOUT if nothing else has by then. The call then counts as cancelled. */
  #giveUpAfter(timeoutMs: number): void {
    this.deadlineMs = performance.now() + timeoutMs;
    const giveUp = () => {
      const message = `no answer was ready within the ${timeoutMs} ms of connect-timeout-ms`;
      if (!this.cancelled) this.refuse(httpErrorOf(new TicketdError("TIMEOUT", message)));
    };
    const timer = setTimeout(giveUp, Math.min(timeoutMs, MAX_TIMEOUT_MS));
    this.onEnd(() => clearTimeout(timer));
  }

  /**
   * Starts the deadline, and calls back with the whole body, unless that never arrives or is over the limit. The rest is then
   * read and dropped: closing at once would reset the connection, and the caller would not see why.
   */
  readBody(callback: (body: Buffer) => void): void {
    const { request } = this;
    const timeout = request.headers["connect-timeout-ms"] as string | undefined;
    if (timeout !== undefined && !/^\d{1,10}$/.test(timeout)) {
      const message = `connect-timeout-ms must be 1 to 10 digits; got ${quote(timeout)}`;
      this.refuse(httpErrorOf(new TicketdError("INVALID_ARGUMENT", message)));
      return;
    }
    if (timeout !== undefined) this.#giveUpAfter(Number(timeout));
    const declared = Number(request.headers["content-length"] ?? 0);
    if (declared > MAX_REQUEST_BYTES) {
      this.refuse(TOO_LARGE);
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
        this.refuse(TOO_LARGE);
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

  answer<Response>(method: Method, request: object, format: Format<Response>): void {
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
      if (count > LONG_BATCH) sendInOwnTurn(send);
      else sendWithTheOthers(send);
    });
  }

  /** For a request that reaches no method. */
  refuse(failure: HttpError): void {
    this.#calls.observer?.failed(failure.reason, undefined, this.peer());
    this.#fail(failure);
  }

  #fail({ status, code, message, headers }: HttpError): void {
    const body = `${JSON.stringify({ code, message })}\n`;
    this.#send(status, ["content-type", "application/json", ...headers], body);
  }

  #send(status: number, headers: string[], body: string | Buffer): void {
    if (this.#response.headersSent) return;
    const clusterId = this.#calls.clusterId();
    if (clusterId) headers.push(CLUSTER_HEADER, clusterId);
    headers.push("content-length", String(Buffer.byteLength(body)));
    if (this.#calls.draining) this.#response.shouldKeepAlive = false;
    this.#response.writeHead(status, headers).end(body);
    // Ends a caller that has stopped reading. `server.timeout` would cost every request a timer.
    if (this.#response.writableLength > 0) this.#response.setTimeout(IDLE_MS);
  }
}
