package ticketd;

import com.google.protobuf.Empty;
import com.google.protobuf.Int32Value;
import io.grpc.CallOptions;
import io.grpc.Metadata;
import io.grpc.Status;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** One address: the connection to it, and whether it is in the rotation. */
final class Server {
  /** A HealthCheckResponse, which is the same on the wire. Its own class is in a large library. */
  private static final Int32Value SERVING = Int32Value.of(1);

  /** Five round trips of 2 s. */
  private static final long CONNECT_MS = 10_000;

  final Name name;
  final String ip;
  final String address;
  final String label;

  /** Why it is out of the rotation, or null. */
  String failure;

  /** It has failed a probe too, so that was no hiccup. */
  boolean down;

  long heardAtMs = Clock.LONG_AGO;
  String clusterId;
  boolean reportedAsStranger;
  boolean probing;
  boolean removed;

  private final Failover failover;
  private Connection current;
  private long probeAtMs;
  private long probePauseMs;
  private long probeLimitMs;
  private long spareAtMs = Clock.LONG_AGO;

  Server(Failover failover, Name name, String ip) {
    this.failover = failover;
    this.name = name;
    this.ip = ip;
    address = name.withHost(ip);
    label = ip.equals(name.host()) ? address : name + " (" + ip + ")";
    succeed();
  }

  Connection connection() {
    if (current == null) {
      current = new Connection(failover, name, ip);
    }
    return current;
  }

  /** Notes an answer, if only a refusal. Returns why it must not be used, or null. */
  TicketdException heard(Exchange exchange) {
    heardAtMs = exchange.connection.heardAtMs = Clock.nowMs();
    if (exchange.clusterId == null) {
      return null;
    }
    clusterId = exchange.clusterId;
    return failover.guard.objectionTo(this);
  }

  boolean isHeardSince(Exchange exchange) {
    return heardAtMs > exchange.startedAtMs;
  }

  void succeed() {
    failure = null;
    down = false;
    probePauseMs = 100;
    probeLimitMs = 1000;
  }

  /** Takes it out of the rotation until it answers a probe, or a call with no other choice. */
  void fail(String why) {
    if (failure == null) {
      probeAtMs = Clock.nowMs() + probePauseMs;
    }
    failure = why;
  }

  /** The next call gets a new connection. gRPC's own reconnection may wait for two minutes. */
  void drop(Connection connection) {
    if (connection == current) {
      current = null;
    }
    connection.retire();
  }

  /** Calls that have started go on to their end. */
  void remove() {
    removed = true;
    if (current != null) {
      drop(current);
    }
  }

  void probeIfDue(long nowMs) {
    if (failure != null && nowMs >= probeAtMs) {
      probe();
    }
  }

  void probe() {
    if (!probing) {
      check(connection(), probeLimitMs, this::probed);
      probing = true;
    }
  }

  /** Tries a further connection, which a balancer may lead to a server that is not frozen. */
  void openSpare(long intervalMs) {
    if (!removed && Clock.nowMs() - spareAtMs >= intervalMs) {
      spareAtMs = Clock.nowMs();
      check(new Connection(failover, name, ip), CONNECT_MS, this::spared);
    }
  }

  private void check(Connection connection, long limitMs, Consumer<Exchange> onEnd) {
    var options = CallOptions.DEFAULT.withDeadlineAfter(limitMs, TimeUnit.MILLISECONDS);
    var empty = Empty.getDefaultInstance();
    connection.start("grpc.health.v1.Health/Check", empty, SERVING, new Metadata(), options, onEnd);
  }

  private void spared(Exchange exchange) {
    var old = current;
    boolean needed = !removed && (old == null || old.heardAtMs <= exchange.startedAtMs);
    if (Refusals.isUnreachable(exchange.error) || heard(exchange) != null || !needed) {
      exchange.connection.retire();
      return;
    }
    current = exchange.connection;
    if (old != null) {
      old.retire();
    }
  }

  private void probed(Exchange exchange) {
    probing = false;
    failover.news.signalAll();
    var error = exchange.error;
    if (Refusals.isUnreachable(error)) {
      clusterId = null;
      boolean silent = error.code() == Status.Code.DEADLINE_EXCEEDED;
      if (silent) { // It may only be far away.
        probeLimitMs = Math.min(CONNECT_MS, 2 * probeLimitMs);
      }
      if (!isHeardSince(exchange)) {
        backOff(exchange.connection, silent ? "silent" : error.getMessage());
      }
      return;
    }
    var objection = heard(exchange);
    if (objection != null) {
      backOff(exchange.connection, objection.getMessage());
    } else if (error != null || SERVING.equals(exchange.response)) {
      succeed(); // A balancer may not route health checks.
    } else {
      backOff(exchange.connection, "it is not ready");
    }
  }

  private void backOff(Connection connection, String why) {
    failure = why;
    down = true;
    probePauseMs = Math.min(2000, 2 * probePauseMs);
    probeAtMs = Clock.nowMs() + Clock.jitter(probePauseMs);
    drop(connection);
  }
}
