package ticketd;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A client's caches. */
final class Prefetches {
  private record Key(String sequence, int maxSize) {}

  private final Calls calls;
  private final StopCounter stops = new StopCounter(System::currentTimeMillis);
  private final Map<Key, Prefetch> all = new ConcurrentHashMap<>();

  Prefetches(Calls calls) {
    this.calls = calls;
  }

  Prefetch of(String sequence, int maxSize) {
    var key = new Key(sequence, maxSize);
    var prefetch = all.get(key);
    return prefetch == null ? add(key) : prefetch;
  }

  void close() {
    all.values().forEach(Prefetch::close);
  }

  private synchronized Prefetch add(Key key) {
    Calls.checkName(key.sequence);
    if (key.maxSize < 1 || key.maxSize > 1_000_000_000) {
      throw TicketdException.invalid("maxSize must be from 1 to a billion; got " + key.maxSize);
    }
    var threads = calls.threads();
    if (all.isEmpty()) {
      threads.execute(() -> stops.tickUntilClosed(threads));
    }
    return all.computeIfAbsent(
        key, absent -> new Prefetch(key.sequence, key.maxSize, calls, stops, threads));
  }
}
