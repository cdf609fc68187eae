package ticketd;

import com.google.protobuf.Message;
import io.grpc.ManagedChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;

/**
 * The transport to real servers. One lock guards it and all its parts, and a request holds that
 * except while it waits.
 */
final class Failover implements Transport {
  private static final int MAX_ROUTES = 10_000;

  final Settings settings;
  final Threads threads;
  final Lock lock = new ReentrantLock();

  /** Signalled after each probe and lookup. */
  final Condition news = lock.newCondition();

  final ServerList list;
  final ClusterGuard guard;
  final RetryBudget budget = new RetryBudget();
  final List<ManagedChannel> channels = new ArrayList<>();
  private final Map<String, Route> routes = new HashMap<>();

  Failover(Settings settings, Threads threads) {
    this.settings = settings;
    this.threads = threads;
    list = new ServerList(this, settings.names());
    guard = new ClusterGuard(this, settings.clusterId());
  }

  @Override
  public Message call(Request request, long deadlineMs) {
    lock.lock();
    try {
      prepare(deadlineMs);
      if (routes.size() >= MAX_ROUTES && !routes.containsKey(request.sequence())) {
        routes.clear();
      }
      budget.earn(0.1);
      var route = routes.computeIfAbsent(request.sequence(), Route::new);
      return new HedgedRequest(this, request, route, deadlineMs).run();
    } catch (InterruptedException e) {
      throw TicketdException.interrupted();
    } finally {
      lock.unlock();
    }
  }

  @Override
  public String clusterId() {
    return guard.clusterId;
  }

  @Override
  public void close() throws InterruptedException {
    List<ManagedChannel> closing;
    lock.lock();
    try {
      closing = List.copyOf(channels);
      closing.forEach(ManagedChannel::shutdownNow);
      news.signalAll();
    } finally {
      lock.unlock();
    }
    long untilMs = Clock.nowMs() + 1000;
    for (var channel : closing) {
      channel.awaitTermination(untilMs - Clock.nowMs(), TimeUnit.MILLISECONDS);
    }
  }

  void checkOpen() {
    if (threads.isClosing()) {
      throw TicketdException.closed();
    }
  }

  /** Waits while some are missing, but not for long once one is in. */
  void gather(BooleanSupplier someMissing, BooleanSupplier oneIsIn, long untilMs)
      throws InterruptedException {
    while (someMissing.getAsBoolean() && Clock.nowMs() < untilMs) {
      if (oneIsIn.getAsBoolean()) {
        untilMs = Math.min(untilMs, Clock.nowMs() + settings.hedgeAfterMs());
      }
      news.await(untilMs - Clock.nowMs(), TimeUnit.MILLISECONDS);
      checkOpen();
    }
  }

  /** Waits until there are addresses, and until they have said their cluster. */
  private void prepare(long deadlineMs) throws InterruptedException {
    checkOpen();
    list.startDueChecks();
    BooleanSupplier hasNear = () -> !list.near().isEmpty();
    if (guard.clusterId == null || !hasNear.getAsBoolean()) {
      gather(() -> list.awaitsLookup(false), hasNear, deadlineMs);
    }
    gather(() -> list.awaitsLookup(true) && list.inUse().isEmpty(), hasNear, deadlineMs);
    if (guard.clusterId == null && list.near().size() > 1) {
      guard.callRoll(list.near(), deadlineMs);
    }
  }
}
