package ticketd;

import com.google.protobuf.Message;
import io.grpc.CallOptions;
import io.grpc.Metadata;
import io.grpc.Status;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import ticketd.Attempts.Attempt;

/** Gets one answer. It moves on when a server fails, and asks another when one stays silent. */
final class HedgedRequest {
  // How often one request may go back to an address, which may be a balancer's.
  private static final int REPEATS_AFTER_LOSS = 12;
  private static final int REPEATS_AFTER_REFUSAL = 3;
  private static final int REPEATS_AFTER_SILENCE = 20;
  private static final long LONG_MS = 1000;
  private static final Metadata.Key<String> WORKING = Exchange.key("ticketd-working-ms");
  private static final Metadata.Key<String> AUTHORIZATION = Exchange.key("authorization");

  private final Failover failover;
  private final ServerList list;
  private final Transport.Request request;
  private final Route route;
  private final long startedAtMs = Clock.nowMs();
  private final long deadlineMs;
  private final long hedgeAfterMs;
  private final Condition woken;
  private final Attempts attempts = new Attempts();
  private long hedgeAtMs;
  private int spares;

  /** At an earlier look, a silent attempt's address had answered something else. */
  private boolean overtaken;

  HedgedRequest(Failover failover, Transport.Request request, Route route, long deadlineMs) {
    this.failover = failover;
    this.request = request;
    this.route = route;
    this.deadlineMs = deadlineMs;
    list = failover.list;
    woken = failover.lock.newCondition();
    hedgeAfterMs =
        Math.max(failover.settings.hedgeAfterMs(), Math.min(LONG_MS, (long) (2 * route.usualMs)));
  }

  Message run() throws InterruptedException {
    var stops = new StopCounter(System::currentTimeMillis);
    try {
      for (int seenStops = 0; ; ) {
        failover.checkOpen();
        if (stops.count() != seenStops) {
          seenStops++;
          attempts.cancel(); // Another copy of this process may get the same answers.
        }
        var ended = attempts.pending().stream().filter(one -> one.exchange.ended).toList();
        for (var attempt : ended) {
          if (settle(attempt)) {
            return attempt.exchange.response;
          }
        }
        advance(!ended.isEmpty() || attempts.all.isEmpty());
        long waitMs = Math.min(deadlineMs, hedgeAtMs) - Clock.nowMs();
        woken.await(Math.min(LONG_MS, waitMs), TimeUnit.MILLISECONDS);
      }
    } finally {
      attempts.cancel();
    }
  }

  private void advance(boolean needsServer) {
    long nowMs = Clock.nowMs();
    if (nowMs >= deadlineMs) {
      throw attempts.hasFirmRefusal()
          ? attempts.combined(list)
          : TicketdException.timeout(attempts.describe(list));
    } else if (needsServer) {
      moveOn();
    } else if (nowMs >= hedgeAtMs) {
      hedge(nowMs);
    }
    if (attempts.pending().isEmpty()) {
      throw attempts.combined(list);
    }
  }

  private boolean send(Server server, boolean free) {
    if (server.removed || (!free && !failover.budget.trySpend())) {
      return false;
    }
    var headers = new Metadata();
    headers.put(WORKING, Long.toString(hedgeAfterMs / 3));
    if (failover.settings.token() != null) {
      headers.put(AUTHORIZATION, "Bearer " + failover.settings.token());
    }
    if (failover.guard.clusterId != null) {
      headers.put(Exchange.CLUSTER, failover.guard.clusterId);
    }
    var path = "ticketd.v1." + request.method();
    var connection = server.connection();
    var exchange =
        connection.start(
            path,
            request.message(),
            request.response(),
            headers,
            CallOptions.DEFAULT,
            ended -> woken.signal());
    attempts.all.add(new Attempt(server, exchange, !free));
    hedgeAtMs = Clock.nowMs() + hedgeAfterMs;
    return true;
  }

  /** Whether its answer is the one. */
  private boolean settle(Attempt attempt) {
    var server = attempt.server;
    var exchange = attempt.exchange;
    var error = exchange.error;
    if (!Refusals.isUnreachable(error)) {
      // What a stranger says of a name or a token holds only in its own cluster.
      var objection = server.heard(exchange);
      if (objection != null) {
        error = objection;
      } else if (error == null) {
        error = failover.guard.accept(exchange);
      }
      if (error == null) {
        error = Batch.refusalOfAll(exchange.response);
      }
    }
    attempt.failure = error;
    if (error == null) {
      server.succeed();
      // One answer from a server that has thawed must not slow the hedges of later calls.
      long tookMs = Math.min(Clock.nowMs() - exchange.startedAtMs, 2 * hedgeAfterMs);
      route.answered(exchange.response, tookMs);
      if (attempt.paid && attempts.countOn(server) > 1) {
        failover.budget.earn(1);
      }
    } else if (Refusals.isCallersOwn(error)) {
      throw error.here();
    } else if (Refusals.isLost(error) || error.is(Reason.WRONG_CLUSTER)) {
      server.fail(error.getMessage());
      server.drop(exchange.connection);
    } else {
      route.shun(server);
    }
    return error == null;
  }

  private Server unasked(List<Server> servers) {
    return route.pick(servers.stream().filter(one -> attempts.countOn(one) == 0).toList());
  }

  /** Going to a server in good standing only moves load. Anything else adds some. */
  private void moveOn() {
    var server = unasked(list.inUse());
    if (server != null) {
      // A firm refusal is no sign of overload.
      boolean able = server.failure == null && attempts.hasFirmRefusal();
      if (send(server, attempts.all.isEmpty() || able || route.isPromising(server))) {
        return;
      }
    }
    if (!attempts.pending().isEmpty() || repeatAfterFailure()) {
      return;
    }
    var far = unasked(list.far());
    if (far != null && attempts.all.stream().allMatch(one -> isUnavailable(one.failure))) {
      send(far, route.isPromising(far));
    }
  }

  private static boolean isUnavailable(TicketdException error) {
    return Refusals.isUnreachable(error) || error.code() == Status.Code.UNAVAILABLE;
  }

  private boolean repeatAfterFailure() {
    long nowMs = Clock.nowMs();
    var latest = attempts.latest();
    int repeats = attempts.all.size() - latest.size();
    for (var attempt : latest) {
      var server = attempt.server;
      if (Refusals.isLost(attempt.failure) && repeats < REPEATS_AFTER_LOSS) {
        return send(server, nowMs - server.heardAtMs < LONG_MS);
      }
      var code = attempt.failure.code();
      boolean refused =
          code == Status.Code.UNIMPLEMENTED
              || (code == Status.Code.UNAVAILABLE && !attempt.failure.is(Reason.WRONG_CLUSTER));
      boolean young = nowMs - startedAtMs < LONG_MS && repeats < REPEATS_AFTER_REFUSAL;
      if (refused && young && list.near().size() == 1) {
        if (repeats > 0) {
          server.drop(attempt.exchange.connection);
        }
        return send(server, false);
      }
    }
    return false;
  }

  /** How long it is left alone. A second answer may skip numbers, or waste a small range. */
  private long patienceMs(Exchange exchange) {
    long timeoutMs = deadlineMs - startedAtMs;
    if (exchange.isWorking()) {
      return Math.min(5000, timeoutMs / 2);
    }
    boolean connecting = route.mayBeOrdered && exchange.connection.heardAtMs == Clock.LONG_AGO;
    return connecting || request.count() > route.maxCached ? Math.min(LONG_MS, timeoutMs / 4) : 0;
  }

  private void hedge(long nowMs) {
    hedgeAtMs = nowMs + hedgeAfterMs;
    list.startDueChecks();
    var pending = attempts.pending();
    if (pending.stream()
        .anyMatch(one -> nowMs - one.exchange.startedAtMs < patienceMs(one.exchange))) {
      return;
    }
    var silent = pending.stream().filter(one -> !one.server.isHeardSince(one.exchange)).toList();
    silent.forEach(one -> one.server.fail("silent"));
    var server = unasked(list.inUse());
    if (server != null) {
      // A silent server does no work, so asking another in its place adds no load.
      send(server, silent.size() == pending.size() && route.isPromising(server));
    } else if (attempts.hasFirmRefusal() && pending.stream().allMatch(one -> one.server.down)) {
      throw attempts.combined(list);
    } else {
      repeatAfterSilence(pending.get(pending.size() - 1));
    }
  }

  /** Only once its address has answered something else: a server may merely have paused. */
  private void repeatAfterSilence(Attempt attempt) {
    var server = attempt.server;
    if (!server.isHeardSince(attempt.exchange)) {
      if (spares++ < REPEATS_AFTER_SILENCE) {
        server.openSpare(hedgeAfterMs / 2);
      }
    } else if (!overtaken) {
      overtaken = true;
    } else if (attempts.countOn(server) <= REPEATS_AFTER_SILENCE) {
      send(server, false);
    }
  }
}
