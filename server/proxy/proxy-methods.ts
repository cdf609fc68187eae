import type { Asker } from "../api/asker.js";
import type { Calls } from "../api/calls.js";
import { idMethods, type IdSource, parseFailure, parseSuccess } from "../api/id-calls.js";
import type { Method } from "../api/method.js";
import { numberMethods, type NumberSource } from "../api/number-calls.js";
import { ResponseBudget } from "../api/response-budget.js";
import { asTicketdError } from "../core/serving/sequence-issuer.js";
import type { WaitLimit } from "../core/serving/wait-limit.js";
import type { Upstream } from "./upstream.js";

/** The proxy's own client hedges where that helps, so its callers never should. */
const isWorking = () => true;

/** All that a proxy serves. `current` is asked for each call, since a reload replaces it. */
export function proxyMethods(
  current: () => Upstream,
  waitLimit: WaitLimit,
  calls: Calls,
): Method[] {
  const ask = <T>(sequence: string, asker: Asker, work: (upstream: Upstream) => Promise<T>) =>
    waitLimit.admit(() => work(current()), { sequence, caller: asker.caller });
  const ids: IdSource = {
    drawOne: (sequence, asker) =>
      current().takeCached(sequence) ?? ask(sequence, asker, (up) => up.drawOne(sequence)),
    draw: (sequence, count, asker) =>
      ask(sequence, asker, (up) => up.draw(sequence, count, asker.forCache)),
    nextText: (sequence, count, asker) =>
      ask(sequence, asker, (up) => up.nextText(sequence, count)),
    toText: ({ sequence, ids: given }, asker) =>
      ask(sequence, asker, ({ client }) => client.toTexts(sequence, given)),
    parseText: ({ sequence, texts, scope }, asker) =>
      ask(sequence, asker, ({ client }) =>
        Promise.all(
          texts.map((text) =>
            client.parseText(sequence, text, { scope }).then(parseSuccess, parseFailure),
          ),
        ),
      ),
    decode: (sequence, id, asker) =>
      ask(sequence, asker, ({ client }) => client.decode(sequence, id)),
    isOrdered: (sequence, asker) => ask(sequence, asker, (up) => up.isOrdered(sequence)),
    isWorking,
  };
  const numbers: NumberSource = {
    assign: (sequence, requests, asker) =>
      ask(sequence, asker, ({ client }) =>
        Promise.all(
          requests.map(({ scope, key, date }) =>
            client.assign(sequence, { scope, key, date }).catch(asTicketdError),
          ),
        ),
      ),
    find: ({ sequence, scope, date, key = "", number }, asker) =>
      ask(sequence, asker, ({ client }) =>
        client.findNumber(sequence, {
          scope,
          date,
          ...(number === undefined ? { key } : { number }),
        }),
      ),
    last: ({ sequence, ...place }, asker) =>
      ask(sequence, asker, ({ client }) => client.lastNumber(sequence, place)),
    list: ({ sequence, ...page }, asker) =>
      ask(sequence, asker, ({ client }) => client.listNumbersPage(sequence, page)),
    isWorking,
  };
  const budget = new ResponseBudget(waitLimit);
  return [...idMethods(ids, budget), ...numberMethods(numbers, budget, calls)];
}
