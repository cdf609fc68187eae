package ticketd;

import java.time.Duration;
import java.util.OptionalLong;
import ticketd.v1.NextBlocksResponse;

/** When a cache refills, and with how many IDs. */
final class RefillPlan {
  /** The fewest IDs to hold, and the most before a server has said how large the range is. */
  private static final int MIN_SIZE = 100;

  private static final long AHEAD_MS = 10_000;
  private static final long MIN_SPAN_MS = 100;
  private static final double HALF_LIFE_MS = 10_000;
  private static final long FIRST_PAUSE_MS = 100;

  /** A refill is due once the cache holds no more than this. */
  long lowSize;

  long maxAgeMs = Clock.FOREVER_MS;

  private final int maxSize;
  private int maxCached = MIN_SIZE;
  private long target;

  /** What the sequence or a quota gives at once. */
  private int maxCount = Calls.MAX_COUNT;

  /** Halved by each refill that is too large for what is left of the range or the quota. */
  private int fittingCount = Calls.MAX_COUNT;

  private long agingAtMs = Long.MAX_VALUE;
  private long retryAtMs = Clock.LONG_AGO;
  private long pauseMs = FIRST_PAUSE_MS;
  private double perMs;
  private long sampledUsed;
  private long sampledAtMs;

  RefillPlan(int maxSize, long nowMs) {
    this.maxSize = maxSize;
    sampledAtMs = nowMs;
  }

  boolean isDue(long held, long nowMs) {
    return nowMs >= retryAtMs && (held <= lowSize || nowMs >= agingAtMs);
  }

  /** How many IDs to ask for. */
  int begin(long used, long held, int waiting, long nowMs) {
    double wanted = sampleRate(used, nowMs) * Math.min(AHEAD_MS, maxAgeMs / 2);
    int most = Math.min(maxSize, maxCached);
    target = Math.min(most, Math.max(MIN_SIZE, (long) Math.ceil(wanted)));
    long kept = nowMs >= agingAtMs ? 0 : held;
    long topUp = Math.min(most - kept, Math.max(target - kept, target / 2));
    return (int) Math.max(1, Math.min(topUp + waiting, Math.min(maxCount, fittingCount)));
  }

  void succeeded(NextBlocksResponse response, long nowMs) {
    maxCached = response.hasMaxCached() ? Math.max(1, response.getMaxCached()) : maxSize;
    fittingCount = Math.min(Calls.MAX_COUNT, 2 * fittingCount);
    maxAgeMs = response.getMaxAgeMs() > 0 ? response.getMaxAgeMs() : Clock.FOREVER_MS;
    lowSize = Math.min(target, maxCached) / 2;
    agingAtMs = nowMs + maxAgeMs / 2;
    pauseMs = FIRST_PAUSE_MS;
    retryAtMs = Clock.LONG_AGO;
  }

  /** The milliseconds after which to ask again, or nothing if the refill has failed. */
  OptionalLong refused(TicketdException error, int count, long nowMs) {
    if (error.maxCount() > 0 && error.maxCount() < count) {
      // That many take a whole second, which is all of a Snowflake ID's time in a cache.
      maxCount = Math.max(1, error.maxCount() / 2);
      return OptionalLong.of(0);
    }
    if (error.is(Reason.QUOTA_EXCEEDED)) {
      fittingCount = Math.max(1, count / 2);
      return OptionalLong.of(error.retryAfter().map(Duration::toMillis).orElse(FIRST_PAUSE_MS));
    }
    if (error.is(Reason.SEQUENCE_EXHAUSTED) && count > 1) {
      fittingCount = count / 2;
      return OptionalLong.of(0);
    }
    retryAtMs = nowMs + Clock.jitter(pauseMs);
    pauseMs = Math.min(1000, 2 * pauseMs);
    return OptionalLong.empty();
  }

  /** It rises at once and falls slowly: running dry costs a wait, and a surplus only a gap. */
  private double sampleRate(long used, long nowMs) {
    long spanMs = Math.max(0, nowMs - sampledAtMs);
    double recent = (double) (used - sampledUsed) / Math.max(spanMs, MIN_SPAN_MS);
    double rate = Math.max(recent, perMs * Math.pow(0.5, spanMs / HALF_LIFE_MS));
    if (spanMs >= MIN_SPAN_MS) {
      perMs = rate;
      sampledUsed = used;
      sampledAtMs = nowMs;
    }
    return rate;
  }
}
