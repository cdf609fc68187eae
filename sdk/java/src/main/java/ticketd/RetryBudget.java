package ticketd;

/** Bounds attempts that add load: a burst of 50, then one for ten requests, and five a second. */
final class RetryBudget {
  private static final double MAX_TOKENS = 50;

  private double tokens = MAX_TOKENS;
  private long atMs = Clock.nowMs();

  void earn(double more) {
    tokens = Math.min(MAX_TOKENS, tokens + more);
  }

  boolean trySpend() {
    long nowMs = Clock.nowMs();
    earn(0.005 * Math.max(0, nowMs - atMs));
    atMs = nowMs;
    if (tokens < 1) {
      return false;
    }
    tokens--;
    return true;
  }
}
