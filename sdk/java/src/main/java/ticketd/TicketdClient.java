package ticketd;

import java.time.Duration;
import java.time.InstantSource;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import ticketd.v1.NextTextRequest;
import ticketd.v1.ParseTextRequest;
import ticketd.v1.ToTextRequest;

/**
 * Gets IDs from the servers of one cluster. Make one for a process, and keep it: threads may share
 * it. Every call throws {@link TicketdException} when it fails.
 */
public final class TicketdClient implements AutoCloseable {
  private final Transport transport;
  private final Threads threads;
  private final Calls calls;
  private final Prefetches prefetches;

  TicketdClient(Transport transport, Threads threads, long timeoutMs) {
    this(new Calls(transport, threads, timeoutMs), null);
  }

  private TicketdClient(Calls calls, Prefetches shared) {
    this.calls = calls;
    transport = calls.transport();
    threads = calls.threads();
    prefetches = shared == null ? new Prefetches(calls) : shared;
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
    return fake(sequences, InstantSource.system());
  }

  /** The same, with a clock that says which day it is. */
  public static TicketdClient fake(Map<String, FakeSequence> sequences, InstantSource clock) {
    return new TicketdClient(new FakeTransport(sequences, clock), new Threads(), 5000);
  }

  /**
   * Makes a fake's calls fail with NO_SERVER, or work again. A prefetch serves until it is empty,
   * as in a real outage. Any other client throws {@link IllegalStateException}.
   */
  public void setOutage(boolean on) {
    if (!(transport instanceof FakeTransport fake)) {
      throw new IllegalStateException("setOutage needs a client from TicketdClient.fake");
    }
    fake.outage = on;
  }

  /**
   * This client with another timeout, as in {@code client.withTimeout(limit).next("orders")}. The
   * two share all else, so closing one closes both. For a cache, use {@link
   * Prefetch#next(Duration)}.
   */
  public TicketdClient withTimeout(Duration timeout) {
    long timeoutMs = ClientBuilder.milliseconds("timeout", timeout);
    return new TicketdClient(new Calls(transport, threads, timeoutMs), prefetches);
  }

  /** One ID, fresh from a server. */
  public long next(String sequence) {
    return nextBatch(sequence, 1)[0];
  }

  /** Up to 1,000,000 IDs, increasing. */
  public long[] nextBatch(String sequence, int count) {
    if (count < 1 || count > Calls.MAX_COUNT) {
      throw TicketdException.invalid(
          Reason.INVALID_COUNT, "count must be from 1 to 1000000; got " + count);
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
    return prefetches.of(sequence, maxSize);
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
    return new Numbers(calls, sequence).assign(new Document(key, scope, date));
  }

  /**
   * Numbers any number of documents, in their order, and gives one result for each. It throws only
   * if the sequence's name is not valid.
   *
   * <p>It sends one request after another, each within the timeout, and waits for a quota until the
   * thread is interrupted. A request that no server can serve ends the batch, and gives its error
   * to all the documents that are left. It is safe to run a batch again.
   */
  public List<Result> assignBatch(String sequence, List<Document> documents) {
    return new Batch(new Numbers(calls, sequence), documents).run();
  }

  /** The highest entry of the empty scope, or UNKNOWN_NUMBER. It assigns nothing. */
  public Entry lastNumber(String sequence) {
    return lastNumber(sequence, "", null);
  }

  /** The highest entry of a scope, in the present period. */
  public Entry lastNumber(String sequence, String scope) {
    return lastNumber(sequence, scope, null);
  }

  /** The highest entry of a scope, in the period of a date. Null is now. */
  public Entry lastNumber(String sequence, String scope, LocalDate date) {
    return new Numbers(calls, sequence).last(scope, date);
  }

  /** The entry of a key in the empty scope, or UNKNOWN_NUMBER. It assigns nothing. */
  public Entry findNumber(String sequence, String key) {
    return findNumber(sequence, key, "");
  }

  /** The entry of a key in a scope. */
  public Entry findNumber(String sequence, String key, String scope) {
    return new Numbers(calls, sequence).find(key, scope);
  }

  /** The entry of a number in a scope, and in the period of a date. Null is now. */
  public Entry findNumber(String sequence, long number, String scope, LocalDate date) {
    return new Numbers(calls, sequence).find(number, scope, date);
  }

  /**
   * Every entry, by scope, period and number. The stream reads 1,000 at a time as it is used, each
   * page within the timeout.
   */
  public Stream<Entry> listNumbers(String sequence) {
    return listNumbers(sequence, null, null);
  }

  /** The entries of one scope. */
  public Stream<Entry> listNumbers(String sequence, String scope) {
    return listNumbers(sequence, scope, null);
  }

  /** The entries of one scope, in the period of a date. Null is every scope, or every period. */
  public Stream<Entry> listNumbers(String sequence, String scope, LocalDate date) {
    return new Numbers(calls, sequence).list(scope, date);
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
    return toText(sequence, id, null);
  }

  /** The same with the document's date, for a template that shows it. */
  public String toText(String sequence, ScopedId id, LocalDate date) {
    var request = ToTextRequest.newBuilder().setSequence(Calls.checkName(sequence));
    var scoped = request.addIdsBuilder().setId(id.id());
    if (!id.scope().isEmpty()) {
      scoped.setScope(Calls.checkText(Reason.INVALID_ARGUMENT, "scope", id.scope()));
    }
    id.period().ifPresent(period -> scoped.setPeriod(period.toString()));
    Numbers.textOf(date).ifPresent(scoped::setDate);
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
            .addTexts(Calls.checkText(Reason.INVALID_ID, "text", text));
    if (!scope.isEmpty()) {
      request.setScope(Calls.checkText(Reason.INVALID_ARGUMENT, "scope", scope));
    }
    var result = calls.parseText(request.build()).getResults(0);
    if (result.hasError()) {
      throw TicketdException.invalid(result.getError().getReason(), result.getError().getMessage());
    }
    var parsed = result.getParsed();
    return new ScopedId(parsed.getId(), parsed.getScope(), Numbers.dateOf(parsed.getPeriod()));
  }

  /** The cluster in use. Once it is known, it never changes. */
  public Optional<String> clusterId() {
    return Optional.ofNullable(transport.clusterId());
  }

  /** Fails the calls that wait, drops the caches, and ends every thread and connection. */
  @Override
  public void close() {
    threads.beginClosing();
    prefetches.close();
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
}
