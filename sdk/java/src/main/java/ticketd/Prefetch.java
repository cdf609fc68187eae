package ticketd;

import io.grpc.Status;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import ticketd.v1.NextBlocksResponse;

/**
 * A cache of one sequence's IDs. It refills as it is used, and is idle while it is not. Threads may
 * share it.
 */
public final class Prefetch {
  private static final long LEASE_MS = 100;
  private static final String SILENT = "the servers are silent";

  /** Opens a run to all threads while the wall clock is in a span. */
  private record Lease(Lots.Run run, long sinceWallMs, long untilWallMs) {}

  private final String sequence;
  private final Calls calls;
  private final StopCounter stops;
  private final Threads threads;
  private volatile Lease lease = new Lease(null, 0, 0);

  // It guards the rest, and nothing waits while holding it.
  private final Object lock = new Object();
  private final Lots lots = new Lots();
  private final RefillPlan plan;
  private final Deque<CompletableFuture<Long>> waiting = new ArrayDeque<>();
  private int seenStops;
  private boolean refilling;
  private volatile String delay = SILENT;

  Prefetch(String sequence, int maxSize, Calls calls, StopCounter stops, Threads threads) {
    this.sequence = sequence;
    this.calls = calls;
    this.stops = stops;
    this.threads = threads;
    plan = new RefillPlan(maxSize, Clock.nowMs());
  }

  /** An ID, at once unless the cache is empty. An ordered sequence fails with WRONG_STRATEGY. */
  public long next() {
    return take(calls.timeoutMs());
  }

  /** The same, with another limit than the client's on the wait for a refill. */
  public long next(Duration timeout) {
    return take(ClientBuilder.milliseconds("timeout", timeout));
  }

  private long take(long timeoutMs) {
    var open = lease;
    long wallMs = System.currentTimeMillis();
    if (open.sinceWallMs <= wallMs && wallMs < open.untilWallMs) {
      long id = open.run.take();
      if (id != Lots.NONE) {
        return id;
      }
    }
    return nextUnderLock(timeoutMs);
  }

  void close() {
    synchronized (lock) {
      lots.dropAll();
      failWaiting(TicketdException.closed());
    }
  }

  private long nextUnderLock(long timeoutMs) {
    var waiter = new CompletableFuture<Long>();
    synchronized (lock) {
      if (threads.isClosing()) {
        throw TicketdException.closed();
      }
      // Read first: a jump after this ends the lease, and one before it counts as a stop.
      final long wallMs = System.currentTimeMillis();
      long nowMs = Clock.nowMs();
      dropIfStopped();
      long id = lots.take(plan.lowSize, nowMs);
      if (!refilling && (id == Lots.NONE || plan.isDue(lots.held(), nowMs))) {
        threads.execute(this::refill);
        refilling = true;
      }
      if (id != Lots.NONE) {
        long spanMs = Math.min(LEASE_MS, lots.run.expiresAtMs() - nowMs);
        lease = new Lease(lots.run, wallMs, wallMs + spanMs);
        return id;
      }
      waiting.add(waiter);
    }
    return await(waiter, timeoutMs);
  }

  private long await(CompletableFuture<Long> waiter, long timeoutMs) {
    try {
      return waiter.get(timeoutMs, TimeUnit.MILLISECONDS);
    } catch (ExecutionException failure) {
      throw ((TicketdException) failure.getCause()).here();
    } catch (TimeoutException | InterruptedException end) {
      synchronized (lock) {
        waiting.remove(waiter);
      }
      throw end instanceof InterruptedException
          ? TicketdException.interrupted()
          : TicketdException.timeout("the prefetch is empty, and " + delay);
    }
  }

  private void refill() {
    while (true) {
      int count;
      int stopsBefore;
      synchronized (lock) {
        long nowMs = Clock.nowMs();
        if (threads.isClosing() || (waiting.isEmpty() && !plan.isDue(lots.held(), nowMs))) {
          refilling = false;
          return;
        }
        count = plan.begin(lots.used(), lots.held(), waiting.size(), nowMs);
        stopsBefore = stops.count();
      }
      try {
        store(calls.draw(sequence, count, true, calls.deadlineMs()), stopsBefore);
      } catch (TicketdException error) {
        threads.sleep(refused(error, count));
      } catch (RuntimeException | LinkageError unforeseen) {
        // Such as clashing versions of gRPC. Those that wait should hear of it.
        refused(
            new TicketdException(Reason.INTERNAL, Status.Code.INTERNAL, unforeseen.toString()),
            count);
      }
    }
  }

  /** Returns how long to pause. */
  private long refused(TicketdException error, int count) {
    synchronized (lock) {
      delay = "its last refill got " + error.reason() + ": " + error.getMessage();
      var pauseMs = plan.refused(error, count, Clock.nowMs());
      if (pauseMs.isPresent() || threads.isClosing()) {
        return pauseMs.orElse(0);
      }
      if (!waiting.isEmpty()) {
        if (!error.is(Reason.TIMEOUT)) { // Those that wait have timeouts of their own.
          failWaiting(error);
        }
        return 0;
      }
    }
    Threads.LOG.log(Level.WARNING, "a prefetch of {0} could not refill: {1}", sequence, error);
    return 0;
  }

  private void store(NextBlocksResponse response, int stopsBefore) {
    synchronized (lock) {
      dropIfStopped();
      if (seenStops != stopsBefore || threads.isClosing()) {
        return;
      }
      long nowMs = Clock.nowMs();
      plan.succeeded(response, nowMs);
      delay = SILENT;
      for (var block : response.getBlocksList()) {
        lots.add(
            new Lots.Lot(
                block.getFirst(), block.getStep(), block.getCount(), nowMs + plan.maxAgeMs));
      }
      // In turn and before the run is leased, or one busy thread could starve the rest.
      for (long id; !waiting.isEmpty() && (id = lots.take(plan.lowSize, nowMs)) != Lots.NONE; ) {
        waiting.remove().complete(id);
      }
    }
  }

  private void dropIfStopped() {
    int count = stops.count();
    if (count != seenStops) {
      seenStops = count;
      lots.dropAll();
    }
  }

  private void failWaiting(TicketdException error) {
    while (!waiting.isEmpty()) {
      waiting.remove().completeExceptionally(error);
    }
  }
}
