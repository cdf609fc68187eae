import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import io.grpc.TlsChannelCredentials;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.time.LocalDate;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.stream.LongStream;
import ticketd.FakeSequence;
import ticketd.ScopedId;
import ticketd.TicketdClient;
import ticketd.TicketdException;

/** The Java client's driver. ../README.md has the protocol. */
final class Driver {
  record Tls(String ca, String cert, String key, String servername) {}

  record Options(
      List<String> servers,
      List<String> fallbackServers,
      String token,
      String clusterId,
      Long timeoutMs,
      Long hedgeAfterMs,
      Tls tls) {}

  record Sequence(String name, String strategy, String template) {}

  record Command(
      int tag,
      String call,
      String sequence,
      int count,
      long id,
      String key,
      String scope,
      String date,
      String period,
      String text,
      Options options,
      List<Sequence> sequences) {}

  private static volatile TicketdClient client;

  public static void main(String[] args) {
    var json = new Gson();
    var output = new PrintStream(System.out, true, UTF_8);
    var threads = Executors.newCachedThreadPool(work -> new Thread(work, "driver"));
    new BufferedReader(new InputStreamReader(System.in, UTF_8))
        .lines()
        .map(line -> json.fromJson(line, Command.class))
        .forEach(command -> threads.execute(() -> output.println(json.toJson(answer(command)))));
    threads.shutdown();
  }

  private static Object answer(Command command) {
    try {
      return Map.of("tag", command.tag, "value", carryOut(command));
    } catch (TicketdException e) {
      long retryMs = e.retryAfter().orElse(Duration.ZERO).toMillis();
      var error = Map.of("reason", e.reason(), "message", e.getMessage(), "retryAfterMs", retryMs);
      return Map.of("tag", command.tag, "error", error);
    } catch (IOException | RuntimeException e) {
      return Map.of("tag", command.tag, "error", Map.of("message", e.toString()));
    }
  }

  private static Object carryOut(Command c) throws IOException {
    var scope = Objects.requireNonNullElse(c.scope, "");
    return switch (c.call) {
      case "open" -> (client = open(c.options)) != null;
      case "fake" -> (client = fake(c.sequences)) != null;
      case "next" -> texts(LongStream.range(0, c.count).map(at -> client.next(c.sequence)));
      case "prefetch" ->
          texts(LongStream.range(0, c.count).map(at -> client.prefetch(c.sequence).next()));
      case "nextBatch" -> texts(LongStream.of(client.nextBatch(c.sequence, c.count)));
      case "assign" -> {
        var entry = client.assign(c.sequence, c.key, scope, dateOf(c.date).orElse(null));
        yield Map.of(
            "number",
            "" + entry.number(),
            "text",
            entry.text(),
            "period",
            textOf(entry.period()),
            "assignedAtMs",
            entry.assignedAt().toEpochMilli());
      }
      case "nextText" -> {
        var drawn = client.nextText(c.sequence);
        yield Map.of("id", "" + drawn.id(), "text", drawn.text());
      }
      case "toText" -> client.toText(c.sequence, new ScopedId(c.id, scope, dateOf(c.period)));
      case "parseText" -> {
        var parsed = client.parseText(c.sequence, c.text, scope);
        yield Map.of(
            "id", "" + parsed.id(), "scope", parsed.scope(), "period", textOf(parsed.period()));
      }
      case "clusterId" -> client.clusterId().orElse("");
      case "close" -> {
        Optional.ofNullable(client).ifPresent(TicketdClient::close);
        yield true;
      }
      case "running" ->
          Thread.getAllStackTraces().keySet().stream()
              .filter(one -> one.getThreadGroup() == Thread.currentThread().getThreadGroup())
              .map(Thread::getName)
              .filter(name -> !name.equals("main") && !name.equals("driver"))
              .toList();
      default -> throw new IllegalArgumentException(c.call);
    };
  }

  private static TicketdClient open(Options o) throws IOException {
    var builder = TicketdClient.builder(o.servers).token(o.token).clusterId(o.clusterId);
    Optional.ofNullable(o.fallbackServers).ifPresent(builder::fallbackServers);
    Optional.ofNullable(o.timeoutMs).map(Duration::ofMillis).ifPresent(builder::timeout);
    Optional.ofNullable(o.hedgeAfterMs).map(Duration::ofMillis).ifPresent(builder::hedgeAfter);
    if (o.tls != null) {
      var tls = TlsChannelCredentials.newBuilder().trustManager(streamOf(o.tls.ca));
      if (o.tls.cert != null) {
        tls.keyManager(streamOf(o.tls.cert), streamOf(o.tls.key));
      }
      return (o.tls.servername == null
              ? builder.tls(tls.build())
              : builder.tls(tls.build(), o.tls.servername))
          .build();
    }
    return builder.build();
  }

  private static TicketdClient fake(List<Sequence> sequences) {
    var byName = new HashMap<String, FakeSequence>();
    for (var one : sequences) {
      var strategy = one.strategy.toUpperCase(Locale.ROOT).replace('-', '_');
      byName.put(one.name, new FakeSequence(FakeSequence.Strategy.valueOf(strategy), one.template));
    }
    return TicketdClient.fake(byName);
  }

  private static InputStream streamOf(String pem) {
    return new ByteArrayInputStream(pem.getBytes(UTF_8));
  }

  private static List<String> texts(LongStream ids) {
    return ids.mapToObj(Long::toString).toList();
  }

  private static Optional<LocalDate> dateOf(String text) {
    return Optional.ofNullable(text).map(LocalDate::parse);
  }

  private static String textOf(Optional<LocalDate> date) {
    return date.map(LocalDate::toString).orElse("");
  }
}
