import { performance } from "../../client/common/real-time.js";
import type { CallOptions } from "../../client/index.js";
import type { Asker, Call } from "../api/method.js";
import { parseFailure, parseSuccess, type Source } from "../api/source-calls.js";
import { asTicketdError } from "../core/serving/sequence-issuer.js";
import type { WaitLimit } from "../core/serving/wait-limit.js";
import type { Upstream } from "./upstream.js";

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

/** `current` is asked for each call, since a reload replaces it. */
export function proxySource(current: () => Upstream, waitLimit: WaitLimit): Source {
  /** Passes a request on, while it holds a place among those that wait. */
  const pass =
    <Request extends { sequence: string }, Response>(
      ask: (request: Request, up: Upstream, within: CallOptions, asker: Asker) => Promise<Response>,
    ) =>
    (request: Request, asker: Asker) => {
      const upstream = current();
      const run = () => ask(request, upstream, optionsFor(asker, upstream.timeoutMs), asker);
      return waitLimit.admit(run, { sequence: request.sequence, caller: asker.caller });
    };
  const drawOne = pass(({ sequence }, up, within) => up.drawOne(sequence, within));
  return {
    drawOne: (request, asker) => current().takeCached(request.sequence) ?? drawOne(request, asker),
    draw: pass(({ sequence, count }, up, within, { forCache }) =>
      up.draw(sequence, count, { ...within, forCache }),
    ),
    nextText: pass(({ sequence, count }, up, within) => up.nextText(sequence, count, within)),
    toText: pass(({ sequence, ids }, { client }, within) => client.toTexts(sequence, ids, within)),
    parseText: pass(({ sequence, texts, scope }, { client }, within) =>
      Promise.all(
        texts.map((text) =>
          client.parseText(sequence, text, { ...within, scope }).then(parseSuccess, parseFailure),
        ),
      ),
    ),
    decode: pass(({ sequence, id }, { client }, within) => client.decode(sequence, id, within)),
    isOrdered: pass(({ sequence }, up) => up.isOrdered(sequence)),
    assign: pass(({ sequence, requests }, { client }, within) =>
      Promise.all(
        requests.map(({ scope, key, date }) =>
          client.assign(sequence, { scope, key, date }, within).catch(asTicketdError),
        ),
      ),
    ),
    find: pass(({ sequence, scope, date, key = "", number }, { client }, within) => {
      const query = { scope, date, ...(number === undefined ? { key } : { number }) };
      return client.findNumber(sequence, query, within);
    }),
    last: pass(({ sequence, ...place }, { client }, within) =>
      client.lastNumber(sequence, place, within),
    ),
    list: pass(({ sequence, ...page }, { client }, within) =>
      client.listNumbersPage(sequence, page, within),
    ),
    // The proxy's own client hedges where that helps, so its callers never should.
    isWorking: () => true,
  };
}
