// The client's failover on virtual time, against servers that are plain objects.
import { TicketdError } from "../../client/common/errors.js";
import { HedgedRequest } from "../../client/failover/hedged-request.js";
import { RetryBudget } from "../../client/failover/retry-budget.js";
import { ServerList } from "../../client/failover/server-list.js";
import { StopCount } from "../../client/failover/stop-count.js";
import { ServerPicker } from "../../client/failover/server-picker.js";

/** A third of the hedge, as the client asks for. */
const WORKING_MS = 34;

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

/** The server behind an address that gets the next connection or call. */
const inTurn = (front) => front.behind?.[front.turn++ % front.behind.length] ?? front;

/** It connects in three round trips. Once it has sent to a server that is cut off, it stays silent. */
function channelTo(front, clock) {
  const readyAtMs = clock.nowMs() + 3 * front.roundTripMs;
  const peer = front.balances === "calls" ? front : inTurn(front);
  const open = new Set();
  let lostBytes = false;
  const channel = {
    broken: false,
    connect() {
      lostBytes ||= peer.cutOff;
      return !lostBytes && !peer.dead && clock.nowMs() >= Math.max(readyAtMs, peer.pausedUntilMs);
    },
    /** `answer(server, finish)` is called when the server's first word arrives. */
    exchange(counter, answer, fail) {
      const server = front.balances === "calls" ? inTurn(front) : peer;
      server[counter]++;
      lostBytes ||= peer.cutOff;
      const exchange = { fail };
      const finish = (action) => open.delete(exchange) && action();
      open.add(exchange);
      if (server.dead) {
        channel.broken = server === front;
        const connectMs = channel.broken ? 0 : Math.max(0, readyAtMs - clock.nowMs());
        clock.after(connectMs + 1, () => finish(() => fail("connect ECONNREFUSED")));
      } else if (!lostBytes && !server.cutOff) {
        const startMs = Math.max(clock.nowMs(), readyAtMs, server.pausedUntilMs);
        const waitMs = startMs - clock.nowMs() + front.roundTripMs;
        clock.after(waitMs, () => answer(server, finish, () => open.has(exchange)));
      }
      return () => open.delete(exchange);
    },
    probe: (report) =>
      channel.exchange(
        "probes",
        ({ clusterId, refusal }, finish) =>
          finish(() => report({ serving: refusal !== "DRAINING", clusterId })),
        (unreachable) => report({ serving: false, unreachable }),
      ),
    call(_, expected, reply) {
      const answer = (server, finish, isOpen, leftMs = server.roundMs) => {
        if (!isOpen() || server.cutOff) return;
        if (leftMs > 0) {
          clock.after(Math.min(leftMs, WORKING_MS), () => {
            if (leftMs > WORKING_MS && isOpen() && !server.cutOff) reply.working();
            answer(server, finish, isOpen, leftMs - WORKING_MS);
          });
          return;
        }
        const { clusterId, name } = server;
        const wrong = expected && clusterId && expected !== clusterId;
        const reason = wrong ? "WRONG_CLUSTER" : server.refusal;
        if (reason) finish(() => reply.fail(new TicketdError(reason, `said ${reason}`), clusterId));
        else finish(() => reply.succeed(name, clusterId));
      };
      const fail = (why) => reply.fail(new TicketdError("NO_SERVER", why));
      return channel.exchange("asked", answer, fail);
    },
    close() {
      if (clock.nowMs() >= readyAtMs) return;
      for (const exchange of open) {
        clock.after(0, () => open.delete(exchange) && exchange.fail("closed before it connected"));
      }
    },
  };
  front.dialled++;
  return channel;
}

/**
 * `specs` has each server by name, with any of `roundTripMs`, `clusterId`, `refusal` (a reason), `dead`,
 * `cutOff`, `pausedUntilMs` and `roundMs` (it says that it is working for so long). A test may change
 * them in `servers` as it goes. The first is the first in turn. A balancer has the names of the servers
 * `behind` it, and `balances` "calls" or "connections".
 */
export function virtualServers(specs, options = {}) {
  const { clusterId, followCluster, fallbacks = [], givesIds = true } = options;
  const { listed = Object.keys(specs).filter((name) => !fallbacks.includes(name)) } = options;
  const clock = new VirtualClock();
  const entries = Object.entries(specs).map(([name, spec], at) => {
    const usual = { roundTripMs: 1, clusterId: "prod", pausedUntilMs: 0, roundMs: 0 };
    const counts = { asked: 0, probes: 0, dialled: 0, turn: 0 };
    return [name, { name, ip: `127.0.0.${at + 1}`, ...usual, ...counts, ...spec }];
  });
  const servers = Object.fromEntries(entries);
  for (const [, server] of entries) server.behind &&= server.behind.map((name) => servers[name]);
  const platform = { nowMs: clock.nowMs, after: clock.after, random: () => 0 };
  const warnings = [];
  const list = new ServerList({
    platform,
    dial: (_, ip) => channelTo(entries.find(([, server]) => server.ip === ip)[1], clock),
    clusterId,
    followCluster,
    graceMs: 100,
    onStranger: ({ message }) => warnings.push(message),
  });
  const setServers = (...lists) => list.set(...lists.map((all) => all.map((n) => servers[n].ip)));
  setServers(listed, fallbacks);
  const failover = { platform, list, budget: new RetryBudget(), stops: new StopCount(platform) };
  const shared = new ServerPicker(failover, 100);

  /** Runs requests at once, each to its end. With `sequence`, they are routed by that name. */
  function askAtOnce(count, { timeoutMs = 5000, sequence, costly, ordered } = {}) {
    const picker = sequence ? new ServerPicker(failover, 100, sequence) : shared;
    if (sequence) picker.routeBySequence();
    if (ordered !== undefined) picker.learn(ordered);
    const startedMs = clock.nowMs();
    const outcomes = new Map();
    const requests = Array.from({ length: count }, () => {
      const end = (outcome) =>
        outcomes.set(request, { ...outcome, tookMs: clock.nowMs() - startedMs });
      const request = new HedgedRequest(picker, {
        costly,
        givesIds,
        send: (link, channel, reply) => channel.call({}, list.guard.expectedOf(link), reply),
        isWanted: () => true,
        succeed: (by) => end({ by }),
        fail: ({ reason, message }) => end({ reason, message }),
      });
      return request;
    });
    for (const request of requests) request.start();
    clock.pass(timeoutMs, () => outcomes.size === count);
    return requests.map((request) => {
      const timedOut = () => ({
        reason: "TIMEOUT",
        message: request.describe(),
        tookMs: timeoutMs,
      });
      const outcome = outcomes.get(request) ?? timedOut();
      request.cancel();
      return outcome;
    });
  }

  const ask = (options) => askAtOnce(1, options)[0];

  /** Requests every 10 ms. Gives the servers that answered, and the reasons of failures, sorted. */
  function askFor(spanMs, atOnce = 1) {
    const outcomes = new Set();
    for (const endMs = clock.nowMs() + spanMs; clock.nowMs() < endMs; clock.pass(10)) {
      for (const { by, reason } of askAtOnce(atOnce)) outcomes.add(by ?? reason);
    }
    return [...outcomes].sort();
  }

  return { servers, clock, list, warnings, setServers, ask, askAtOnce, askFor };
}
