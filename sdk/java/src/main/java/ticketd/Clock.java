package ticketd;

import java.util.concurrent.ThreadLocalRandom;

/** The monotonic clock. Every time in this package is by it, unless its name says "wall". */
final class Clock {
  /** Before any reading, and safe to subtract from one. */
  static final long LONG_AGO = Long.MIN_VALUE / 4;

  static final long FOREVER_MS = Long.MAX_VALUE / 4;

  private Clock() {}

  static long nowMs() {
    return Math.floorDiv(System.nanoTime(), 1_000_000);
  }

  /** Keeps a fleet from retrying in step. */
  static long jitter(long pauseMs) {
    return ThreadLocalRandom.current().nextLong(pauseMs / 2, pauseMs);
  }
}
