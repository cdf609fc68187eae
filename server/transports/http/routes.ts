import { quote } from "../../../client/common/errors.js";
import type { Method } from "../../api/method.js";
import { connectRoute } from "./connect-route.js";
import { refusal } from "./failures.js";
import type { HttpCall } from "./http-call.js";
import { isPlainRoute, plainRoute } from "./plain-route.js";

export type Route = (call: HttpCall) => void;

/** Finds the route of a request. */
export class Routes {
  readonly #methods: readonly Method[];
  readonly #plain: Route;
  readonly #byPath: Map<string, Route>;

  constructor(methods: readonly Method[]) {
    this.#methods = methods;
    this.#plain = plainRoute(methods);
    const unary = methods.filter(({ requestStream }) => !requestStream);
    this.#byPath = new Map(unary.map((method) => [method.path, connectRoute(method)]));
  }

  serve(call: HttpCall): void {
    const { url = "", method } = call.request;
    const route = isPlainRoute(url)
      ? this.#plain
      : (this.#byPath.get(url) ?? this.#byPath.get(pathOf(url)));
    if (!route) {
      call.refuse(refusal("UNKNOWN_ROUTE", this.#whyUnknown(pathOf(url))));
    } else if (method === "POST") {
      route(call);
    } else {
      call.refuse(
        refusal(
          "POST_REQUIRED",
          "use POST, as in curl -X POST. A cache may keep the answer to a GET, and would then " +
            "give out an ID twice",
        ),
      );
    }
  }

  #whyUnknown(path: string): string {
    const stream = this.#methods.find((method) => method.path === path);
    if (stream) return `${stream.name} is a stream, which needs gRPC. Use NextBatch here`;
    return (
      `there is no route ${quote(path)}. POST to /v1/next/SEQUENCE, or to one of ` +
      [...this.#byPath.keys()].join(", ")
    );
  }
}

function pathOf(url: string): string {
  return url.replace(/\/?(\?.*)?$/, "");
}
