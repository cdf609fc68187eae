import { quote } from "../../../client/common/errors.js";
import type { Method } from "../../api/method.js";
import { ASSIGN_PATH, assignRoute } from "./assign-route.js";
import { connectRoute } from "./connect-route.js";
import { refusal } from "./failures.js";
import type { HttpCall, Route } from "./http-call.js";
import { NEXT_PATH, nextRoute } from "./next-route.js";
import { isUnder } from "./plain-request.js";

/** Finds the route of a request. */
export class Routes {
  readonly #methods: readonly Method[];
  readonly #plain: { path: string; route: Route }[];
  readonly #byPath: Map<string, Route>;

  constructor(methods: readonly Method[]) {
    this.#methods = methods;
    this.#plain = [
      { path: NEXT_PATH, route: nextRoute(methods) },
      { path: ASSIGN_PATH, route: assignRoute(methods) },
    ];
    const unary = methods.filter(({ requestStream }) => !requestStream);
    this.#byPath = new Map(unary.map((method) => [method.path, connectRoute(method)]));
  }

  serve(call: HttpCall): void {
    const { url = "", method } = call.request;
    const route =
      this.#plain.find(({ path }) => isUnder(path, url))?.route ??
      this.#byPath.get(url) ??
      this.#byPath.get(pathOf(url));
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
    if (stream)
      return `${stream.name} is a stream, which needs gRPC. Use NextBlocks or NextBatch here`;
    return (
      `there is no route ${quote(path)}. POST to ${NEXT_PATH}/SEQUENCE, ${ASSIGN_PATH}/SEQUENCE, or to one of ` +
      [...this.#byPath.keys()].join(", ")
    );
  }
}

function pathOf(url: string): string {
  return url.replace(/\/?(\?.*)?$/, "");
}
