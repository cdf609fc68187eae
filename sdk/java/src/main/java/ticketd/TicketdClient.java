package ticketd;

import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import ticketd.v1.AssignRequest;
import ticketd.v1.NextTextRequest;
import ticketd.v1.ParseTextRequest;
import ticketd.v1.ToTextRequest;

/**
 * Gets IDs from the servers of one cluster. Make one for a process, and keep it: threads may share
 * it. Every call throws {@link TicketdException} when it fails.
 */
public final class TicketdClient implements AutoCloseable {
  private record PrefetchKey(String sequence, int maxSize) {}

  private final Transport transport;
  private final Threads threads;
  private final Calls calls;
  private final StopCounter stops = new StopCounter(System::currentTimeMillis);
  private final Map<PrefetchKey, Prefetch> prefetches = new ConcurrentHashMap<>();

  TicketdClient(Transport transport, Threads threads, long timeoutMs) {
    this.transport = transport;
    this.threads = threads;
    calls = new Calls(transport, threads, timeoutMs);
  }

  /** Each server is HOST:PORT. A name with several addresses counts as that many servers. */
  public static ClientBuilder builder(String... servers) {
    return builder(List.of(servers));
  }

  /** Each server is HOST:PORT. A name with several addresses counts as that many servers. */
  public static ClientBuilder builder(Collection<String> servers) {
    return new ClientBuilder(servers);
  }

  /** A client for tests, which needs no server. It has these sequences and no others. */
  public static TicketdClient fake(Map<String, FakeSequence> sequences) {
    return new TicketdClient(new FakeTransport(sequences), new Threads(), 5000);
  }

  /** One ID, fresh from a server. */
  public long next(String sequence) {
    return nextBatch(sequence, 1)[0];
  }

  /** Up to 1,000,000 IDs, increasing. */
  public long[] nextBatch(String sequence, int count) {
    if (count < 1 || count > Calls.MAX_COUNT) {
      throw TicketdException.invalid(
          "INVALID_COUNT", "count must be from 1 to 1000000; got " + count);
    }
    long deadlineMs = calls.deadlineMs();
    var ids = new long[count];
    for (int drawn = 0, most = count; drawn < count; ) {
      int asked = Math.min(most, count - drawn);
      try {
        for (var block : calls.draw(sequence, asked, false, deadlineMs).getBlocksList()) {
          for (int at = 0; at < block.getCount(); at++) {
            ids[drawn++] = block.getFirst() + at * block.getStep();
          }
        }
      } catch (TicketdException error) {
        long pauseMs = error.retryAfter().map(Duration::toMillis).orElse(Clock.FOREVER_MS);
        if (error.maxCount() > 0 && error.maxCount() < asked) {
          most = error.maxCount();
        } else if (most < count && Clock.nowMs() + pauseMs < deadlineMs) {
          // Otherwise a batch above a second's worth of a quota could never end.
          threads.sleep(pauseMs);
        } else {
          throw error;
        }
      }
    }
    Arrays.sort(ids); // Blocks of different servers may interleave.
    return ids;
  }

  /** The sequence's cache, which is the same each time. */
  public Prefetch prefetch(String sequence) {
    return prefetch(sequence, 10_000_000);
  }

  /** The same, with a limit on the IDs that are held, and so lost at exit. */
  public Prefetch prefetch(String sequence, int maxSize) {
    var key = new PrefetchKey(sequence, maxSize);
    var prefetch = prefetches.get(key);
    return prefetch == null ? addPrefetch(key) : prefetch;
  }

  /** The key's number in a gapless sequence. The same key always gets the same number. */
  public Entry assign(String sequence, String key) {
    return assign(sequence, key, "", null);
  }

  /** The key's number in one scope, such as a tenant's. */
  public Entry assign(String sequence, String key, String scope) {
    return assign(sequence, key, scope, null);
  }

  /** The key's number in one scope, and in the period of the document's date. Null is now. */
  public Entry assign(String sequence, String key, String scope, LocalDate date) {
    var request =
        AssignRequest.newBuilder()
            .setSequence(Calls.checkName(sequence))
            .setKey(Calls.checkText("INVALID_ARGUMENT", "key", key))
            .setScope(Calls.checkText("INVALID_ARGUMENT", "scope", scope));
    if (date != null) {
      request.setDate(date.toString());
    }
    var entry = calls.assign(request.build()).getEntry();
    var time = entry.getAssignedAt();
    var assignedAt = Instant.ofEpochSecond(time.getSeconds(), time.getNanos());
    return new Entry(entry.getNumber(), entry.getText(), dateOf(entry.getPeriod()), assignedAt);
  }

  /** One ID, with its text in the sequence's template. */
  public IdText nextText(String sequence) {
    var request = NextTextRequest.newBuilder().setSequence(Calls.checkName(sequence));
    var drawn = calls.nextText(request.build()).getIds(0);
    return new IdText(drawn.getId(), drawn.getText());
  }

  /** Writes an ID in its sequence's template. */
  public String toText(String sequence, long id) {
    return toText(sequence, new ScopedId(id, "", Optional.empty()));
  }

  /** Writes a gapless sequence's number in its template. */
  public String toText(String sequence, ScopedId id) {
    var request = ToTextRequest.newBuilder().setSequence(Calls.checkName(sequence));
    var scoped = request.addIdsBuilder().setId(id.id());
    if (!id.scope().isEmpty()) {
      scoped.setScope(Calls.checkText("INVALID_ARGUMENT", "scope", id.scope()));
    }
    id.period().ifPresent(period -> scoped.setPeriod(period.toString()));
    return calls.toText(request.build()).getTexts(0);
  }

  /** The inverse of {@code toText}. A text that is not the sequence's fails with INVALID_ID. */
  public ScopedId parseText(String sequence, String text) {
    return parseText(sequence, text, "");
  }

  /** The same, for a sequence whose template does not show the scope. */
  public ScopedId parseText(String sequence, String text, String scope) {
    var request =
        ParseTextRequest.newBuilder()
            .setSequence(Calls.checkName(sequence))
            .addTexts(Calls.checkText("INVALID_ID", "text", text));
    if (!scope.isEmpty()) {
      request.setScope(Calls.checkText("INVALID_ARGUMENT", "scope", scope));
    }
    var result = calls.parseText(request.build()).getResults(0);
    if (result.hasError()) {
      throw TicketdException.invalid(result.getError().getReason(), result.getError().getMessage());
    }
    var parsed = result.getParsed();
    return new ScopedId(parsed.getId(), parsed.getScope(), dateOf(parsed.getPeriod()));
  }

  /** The cluster in use. Once it is known, it never changes. */
  public Optional<String> clusterId() {
    return Optional.ofNullable(transport.clusterId());
  }

  /** Fails the calls that wait, drops the caches, and ends every thread and connection. */
  @Override
  public void close() {
    threads.beginClosing();
    prefetches.values().forEach(Prefetch::close);
    // An interrupt must not leave connections open.
    boolean interrupted = Thread.interrupted();
    try {
      transport.close();
      threads.join();
    } catch (InterruptedException e) {
      interrupted = true;
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized Prefetch addPrefetch(PrefetchKey key) {
    Calls.checkName(key.sequence());
    if (key.maxSize() < 1 || key.maxSize() > 1_000_000_000) {
      throw TicketdException.invalid("maxSize must be from 1 to a billion; got " + key.maxSize());
    }
    if (prefetches.isEmpty()) {
      threads.execute(() -> stops.tickUntilClosed(threads));
    }
    return prefetches.computeIfAbsent(
        key, absent -> new Prefetch(key.sequence(), key.maxSize(), calls, stops, threads));
  }

  private static Optional<LocalDate> dateOf(String text) {
    return text.isEmpty() ? Optional.empty() : Optional.of(LocalDate.parse(text));
  }
}
