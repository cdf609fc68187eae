import { status as Status } from "@grpc/grpc-js";
import { readRequest } from "../api/calls.js";
import { WireCall } from "./wire-call.js";

const OK = { code: Status.OK, details: "OK" };

/** Answers one request, once the caller has shown that no second one follows. */
export class UnaryCall extends WireCall {
  #request: unknown;

  protected open(): void {
    this.wire.startRead();
  }

  onReceiveMessage(bytes: Buffer): void {
    if (this.#request) {
      this.#refuse("a second");
      return;
    }
    this.#request = readRequest(this.route.method, bytes);
    this.wire.startRead();
  }

  onReceiveHalfClose(): void {
    if (!this.#request) {
      this.#refuse("none");
      return;
    }
    const { wire } = this;
    const { calls, answers, method } = this.route;
    calls.answer(method, this.#request, this, (error, response) => {
      if (error) {
        wire.sendStatus(answers.statusOf(error));
      } else {
        wire.sendMetadata(answers.headers());
        wire.sendMessage(response, () => wire.sendStatus(OK));
      }
    });
  }

  /** gRPC fixes this code for a wrong number of requests. */
  #refuse(got: string): void {
    const details = `${this.route.method.path} takes exactly one request, and got ${got}`;
    this.wire.sendStatus({ code: Status.UNIMPLEMENTED, details });
  }
}
