import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { Log } from "../core/runtime.js";
import { adminMethods } from "./admin-calls.js";
import { withAdminLog } from "./admin-log.js";
import type { Calls } from "./calls.js";
import { idMethods } from "./id-calls.js";
import { issuerIds } from "./issuer-ids.js";
import { issuerNumbers } from "./issuer-numbers.js";
import { Meter } from "./meter.js";
import type { Method } from "./method.js";
import { numberMethods } from "./number-calls.js";
import { ResponseBudget } from "./response-budget.js";
import { Slices } from "./slices.js";
import type { Reporter } from "./status.js";
import { withSuggestions } from "./suggestions.js";

/** All that a server serves, on every transport. */
export function serverMethods(
  registry: IssuerRegistry,
  calls: Calls,
  report: Reporter,
  log: Log,
): Method[] {
  const budget = new ResponseBudget(registry.waitLimit);
  const [meter, slices] = [new Meter(calls), new Slices()];
  return [
    ...idMethods(issuerIds(registry, meter, slices), budget),
    ...numberMethods(issuerNumbers(registry, meter, slices), budget, calls),
    ...adminMethods(registry, report).map((method) => withAdminLog(method, log)),
  ].map((method) => withSuggestions(method, registry.sequences));
}
