import { performance } from "../../client/common/real-time.js";
import type { CallOptions } from "../../client/index.js";
import type { Asker } from "../api/asker.js";
import type { Calls } from "../api/calls.js";
import { idMethods, type IdSource, parseFailure, parseSuccess } from "../api/id-calls.js";
import type { Call, Method } from "../api/method.js";
import { numberMethods, type NumberSource } from "../api/number-calls.js";
import { ResponseBudget } from "../api/response-budget.js";
import { asTicketdError } from "../core/serving/sequence-issuer.js";
import type { WaitLimit } from "../core/serving/wait-limit.js";
import type { Upstream } from "./upstream.js";

/** The proxy's own client hedges where that helps, so its callers never should. */
const isWorking = () => true;

/** One for each call, which a stream's requests share. */
const signals = new WeakMap<Call, AbortSignal>();

/** The request upstream ends when its caller's does, so that no number is spent on one who has gone. */
function optionsFor({ call, deadlineMs = Infinity }: Asker, longestMs: number): CallOptions {
  let signal = signals.get(call);
  if (!signal) {
    const controller = new AbortController();
    call.onEnd(() => controller.abort("the caller has left"));
    signals.set(call, (signal = controller.signal));
  }
  const leftMs = Math.max(1, Math.ceil(deadlineMs - performance.now()));
  return { signal, timeoutMs: Math.min(longestMs, leftMs) };
}

/** All that a proxy serves. `current` is asked for each call, since a reload replaces it. */
export function proxyMethods(
  current: () => Upstream,
  waitLimit: WaitLimit,
  calls: Calls,
): Method[] {
  const ask = <T>(
    sequence: string,
    asker: Asker,
    work: (upstream: Upstream, within: CallOptions) => Promise<T>,
  ) => {
    const upstream = current();
    const run = () => work(upstream, optionsFor(asker, upstream.timeoutMs));
    return waitLimit.admit(run, { sequence, caller: asker.caller });
  };
  const ids: IdSource = {
    drawOne: (sequence, asker) =>
      current().takeCached(sequence) ??
      ask(sequence, asker, (up, within) => up.drawOne(sequence, within)),
    draw: (sequence, count, asker) =>
      ask(sequence, asker, (up, within) =>
        up.draw(sequence, count, { ...within, forCache: asker.forCache }),
      ),
    nextText: (sequence, count, asker) =>
      ask(sequence, asker, (up, within) => up.nextText(sequence, count, within)),
    toText: ({ sequence, ids: given }, asker) =>
      ask(sequence, asker, ({ client }, within) => client.toTexts(sequence, given, within)),
    parseText: ({ sequence, texts, scope }, asker) =>
      ask(sequence, asker, ({ client }, within) =>
        Promise.all(
          texts.map((text) =>
            client.parseText(sequence, text, { ...within, scope }).then(parseSuccess, parseFailure),
          ),
        ),
      ),
    decode: (sequence, id, asker) =>
      ask(sequence, asker, ({ client }, within) => client.decode(sequence, id, within)),
    isOrdered: (sequence, asker) => ask(sequence, asker, (up) => up.isOrdered(sequence)),
    isWorking,
  };
  const numbers: NumberSource = {
    assign: (sequence, requests, asker) =>
      ask(sequence, asker, ({ client }, within) =>
        Promise.all(
          requests.map(({ scope, key, date }) =>
            client.assign(sequence, { scope, key, date }, within).catch(asTicketdError),
          ),
        ),
      ),
    find: ({ sequence, scope, date, key = "", number }, asker) => {
      const query = { scope, date, ...(number === undefined ? { key } : { number }) };
      return ask(sequence, asker, ({ client }, within) =>
        client.findNumber(sequence, query, within),
      );
    },
    last: ({ sequence, ...place }, asker) =>
      ask(sequence, asker, ({ client }, within) => client.lastNumber(sequence, place, within)),
    list: ({ sequence, ...page }, asker) =>
      ask(sequence, asker, ({ client }, within) => client.listNumbersPage(sequence, page, within)),
    isWorking,
  };
  const budget = new ResponseBudget(waitLimit);
  return [...idMethods(ids, budget), ...numberMethods(numbers, budget, calls)];
}
