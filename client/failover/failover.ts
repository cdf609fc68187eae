import type { TicketdError } from "../common/errors.js";
import type { Dial } from "./channel.js";
import type { Platform } from "./platform.js";
import { RetryBudget } from "./retry-budget.js";
import { ServerList } from "./server-list.js";
import { StopCount } from "./stop-count.js";

/** What all the requests of one client share. */
export interface Failover {
  readonly platform: Platform;
  readonly list: ServerList;
  readonly budget: RetryBudget;
  readonly stops: StopCount;
}

interface FailoverSettings {
  readonly servers: readonly string[];
  readonly fallbackServers?: readonly string[];
  readonly hedgeAfterMs: number;
  readonly clusterId?: string;
  readonly followCluster?: boolean;
  readonly onWarning: (warning: TicketdError) => void;
}

export function failoverOf(settings: FailoverSettings, platform: Platform, dial: Dial): Failover {
  const { clusterId, followCluster, hedgeAfterMs, onWarning } = settings;
  const list = new ServerList({
    platform,
    dial,
    clusterId,
    followCluster,
    graceMs: hedgeAfterMs,
    // Later, so that what the listener throws or calls does not upset the request in hand.
    onStranger: (warning) => void Promise.resolve(warning).then(onWarning),
  });
  list.set(settings.servers, settings.fallbackServers);
  return { platform, list, budget: new RetryBudget(), stops: new StopCount(platform) };
}
