// The client's failover on virtual time, against servers that are plain objects.
import { TicketdError } from "../../client/common/errors.js";
import { HedgedRequest } from "../../client/failover/hedged-request.js";
import { RetryBudget } from "../../client/failover/retry-budget.js";
import { ServerList } from "../../client/failover/server-list.js";
import { StopCount } from "../../client/failover/stop-count.js";
import { ServerPicker } from "../../client/failover/server-picker.js";

class VirtualClock {
  #nowMs = 0;
  timers = [];

  nowMs = () => this.#nowMs;

  after = (delayMs, action) => {
    const timer = { atMs: this.#nowMs + delayMs, action };
    const later = this.timers.findIndex(({ atMs }) => atMs > timer.atMs);
    this.timers.splice(later < 0 ? this.timers.length : later, 0, timer);
    return { cancel: () => (this.timers = this.timers.filter((other) => other !== timer)) };
  };

  /** Lets `spanMs` go by, or less if `isDone()` comes first. */
  pass(spanMs, isDone = () => false) {
    const endMs = this.#nowMs + spanMs;
    while (!isDone() && this.timers[0]?.atMs <= endMs) {
      const { atMs, action } = this.timers.shift();
      this.#nowMs = atMs;
      action();
    }
    if (!isDone()) this.#nowMs = endMs;
  }
}

/** It connects in three round trips. Once it has sent to a server that is cut off, it stays silent. */
function channelTo(server, clock) {
  const readyAtMs = clock.nowMs() + 3 * server.roundTripMs;
  const open = new Set();
  let lostBytes = false;
  const channel = {
    broken: false,
    connect() {
      lostBytes ||= server.cutOff;
      return !lostBytes && !server.dead && clock.nowMs() >= readyAtMs;
    },
    exchange(answer, fail) {
      lostBytes ||= server.cutOff;
      const exchange = { fail };
      const finish = (action) => open.delete(exchange) && action();
      open.add(exchange);
      if (server.dead) {
        channel.broken = true;
        clock.after(1, () => finish(() => fail("connect ECONNREFUSED")));
      } else if (!lostBytes) {
        const waitMs = Math.max(0, readyAtMs - clock.nowMs()) + server.roundTripMs;
        clock.after(waitMs, () => finish(answer));
      }
      return () => open.delete(exchange);
    },
    probe(report) {
      server.probes++;
      return channel.exchange(
        () => report({ serving: true, clusterId: server.clusterId }),
        (unreachable) => report({ serving: false, unreachable }),
      );
    },
    call(_, expected, reply) {
      server.asked++;
      const answer = () => {
        const { clusterId, name } = server;
        const wrong = expected && clusterId && expected !== clusterId;
        const reason = wrong ? "WRONG_CLUSTER" : server.refusal;
        if (reason) reply.fail(new TicketdError(reason, `said ${reason}`), clusterId);
        else reply.succeed(name, clusterId);
      };
      return channel.exchange(answer, (why) => reply.fail(new TicketdError("NO_SERVER", why)));
    },
    close() {
      if (clock.nowMs() >= readyAtMs) return;
      for (const exchange of open) {
        clock.after(0, () => open.delete(exchange) && exchange.fail("closed before it connected"));
      }
    },
  };
  server.dialled++;
  return channel;
}

/**
 * `specs` has each server by name, with any of `roundTripMs`, `clusterId`, `refusal` (a reason), `dead`
 * and `cutOff`. A test may change them in `servers` as it goes. The first is the first in turn.
 */
export function virtualServers(specs, { clusterId, listed = Object.keys(specs) } = {}) {
  const clock = new VirtualClock();
  const entries = Object.entries(specs).map(([name, spec], at) => {
    const counts = { asked: 0, probes: 0, dialled: 0 };
    return [
      name,
      { name, ip: `127.0.0.${at + 1}`, roundTripMs: 1, clusterId: "prod", ...counts, ...spec },
    ];
  });
  const servers = Object.fromEntries(entries);
  const platform = { nowMs: clock.nowMs, after: clock.after, random: () => 0 };
  const warnings = [];
  const list = new ServerList({
    platform,
    dial: (_, ip) => channelTo(entries.find(([, server]) => server.ip === ip)[1], clock),
    clusterId,
    graceMs: 100,
    onStranger: ({ message }) => warnings.push(message),
  });
  const setServers = (names) => list.set(names.map((name) => servers[name].ip));
  setServers(listed);
  const failover = { platform, list, budget: new RetryBudget(), stops: new StopCount(platform) };
  const shared = new ServerPicker(failover, 100);

  /** Runs one request to its end. With `sequence`, it is routed by that name. */
  function ask({ timeoutMs = 5000, sequence, costly } = {}) {
    const picker = sequence ? new ServerPicker(failover, 100, sequence) : shared;
    if (sequence) picker.routeBySequence();
    const startedMs = clock.nowMs();
    let outcome;
    const request = new HedgedRequest(picker, {
      costly,
      send: (link, channel, reply) => channel.call({}, list.guard.expectedOf(link), reply),
      isWanted: () => true,
      succeed: (by) => (outcome = { by }),
      fail: ({ reason, message }) => (outcome = { reason, message }),
    });
    request.start();
    clock.pass(timeoutMs, () => outcome);
    outcome ??= { reason: "TIMEOUT", message: request.describe() };
    request.cancel();
    return { ...outcome, tookMs: clock.nowMs() - startedMs };
  }

  /** A request every 10 ms. Gives the servers that answered, and the reasons of failures, sorted. */
  function askFor(spanMs) {
    const outcomes = new Set();
    for (const endMs = clock.nowMs() + spanMs; clock.nowMs() < endMs; clock.pass(10)) {
      const { by, reason } = ask();
      outcomes.add(by ?? reason);
    }
    return [...outcomes].sort();
  }

  return { servers, clock, list, warnings, setServers, ask, askFor };
}
