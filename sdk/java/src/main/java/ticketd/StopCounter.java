package ticketd;

import java.util.function.LongSupplier;

/**
 * Counts the times that this process was stopped, if it is asked every second or so. A process
 * whose clocks have jumped may be one of several that run from one image of its memory.
 */
final class StopCounter {
  private static final long JUMP_MS = 10_000;

  private final LongSupplier wallClock;
  private long lastWallMs;
  private long lastMs = Clock.nowMs();
  private int stops;

  StopCounter(LongSupplier wallClock) {
    this.wallClock = wallClock;
    lastWallMs = wallClock.getAsLong();
  }

  synchronized int count() {
    long wallMs = wallClock.getAsLong();
    long nowMs = Clock.nowMs();
    if (Math.max(Math.abs(wallMs - lastWallMs), Math.abs(nowMs - lastMs)) > JUMP_MS) {
      stops++;
    }
    lastWallMs = wallMs;
    lastMs = nowMs;
    return stops;
  }

  /** Being idle is not being stopped. */
  void tickUntilClosed(Threads threads) {
    while (threads.sleep(1000)) {
      count();
    }
  }
}
