package ticketd;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicLong;

/** The IDs of a cache, first in, first out. They stay blocks, so they cost no memory. */
final class Lots {
  /** No ID is 0. */
  static final long NONE = 0;

  /** The IDs {@code first}, {@code first + step} and so on. */
  record Lot(long first, long step, long count, long expiresAtMs) {}

  /** A lot that threads take from without a lock. {@code taken} overshoots once it is empty. */
  record Run(long first, long step, long count, long expiresAtMs, AtomicLong taken) {
    long take() {
      long at = taken.getAndIncrement();
      return at < count ? first + at * step : NONE;
    }

    long left() {
      return Math.max(0, count - taken.get());
    }
  }

  Run run = new Run(0, 0, 0, 0, new AtomicLong());
  private final Deque<Lot> queue = new ArrayDeque<>();
  private long queued;
  private long putInRuns;

  long held() {
    return queued + run.left();
  }

  long used() {
    return putInRuns - run.left();
  }

  void add(Lot lot) {
    queue.add(lot);
    queued += lot.count();
  }

  long take(long lowSize, long nowMs) {
    if (nowMs >= run.expiresAtMs()) {
      dropRun();
    }
    long id = run.take();
    while (id == NONE && startRun(lowSize, nowMs)) {
      id = run.take();
    }
    return id;
  }

  void dropAll() {
    dropRun();
    queue.clear();
    queued = 0;
  }

  private void dropRun() {
    putInRuns = used();
    run.taken().addAndGet(run.count());
  }

  /** A run ends where a refill falls due. */
  private boolean startRun(long lowSize, long nowMs) {
    while (!queue.isEmpty() && nowMs >= queue.peek().expiresAtMs()) {
      queued -= queue.remove().count();
    }
    var lot = queue.poll();
    if (lot == null) {
      return false;
    }
    long count = Math.min(lot.count(), Math.max(1, Math.max(queued - lowSize, queued / 16)));
    if (count < lot.count()) {
      long first = lot.first() + count * lot.step();
      queue.addFirst(new Lot(first, lot.step(), lot.count() - count, lot.expiresAtMs()));
    }
    run = new Run(lot.first(), lot.step(), count, lot.expiresAtMs(), new AtomicLong());
    queued -= count;
    putInRuns += count;
    return true;
  }
}
