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
import ticketd.Document;
import ticketd.Entry;
import ticketd.FakeSequence;
import ticketd.FakeSequence.Strategy;
import ticketd.Result;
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

  record Command(
      int tag,
      String call,
      String sequence,
      int count,
      long id,
      Long number,
      Long timeoutMs,
      boolean on,
      String key,
      String scope,
      String date,
      String period,
      String text,
      Options options,
      List<Map<String, String>> sequences,
      List<Command> documents) {}

  private static volatile TicketdClient current;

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
      return Map.of("tag", command.tag, "error", errorOf(e));
    } catch (IOException | RuntimeException e) {
      return Map.of("tag", command.tag, "error", Map.of("message", e.toString()));
    }
  }

  private static Object carryOut(Command c) throws IOException {
    var scope = Objects.requireNonNullElse(c.scope, "");
    var date = dateOf(c.date).orElse(null);
    var client = c.timeoutMs == null ? current : current.withTimeout(Duration.ofMillis(c.timeoutMs));
    return switch (c.call) {
      case "open" -> (current = open(c.options)) != null;
      case "fake" -> (current = fake(c.sequences)) != null;
      case "outage" -> {
        client.setOutage(c.on);
        yield true;
      }
      case "next" -> texts(LongStream.range(0, c.count).map(at -> client.next(c.sequence)));
      case "prefetch" ->
          texts(LongStream.range(0, c.count).map(at -> client.prefetch(c.sequence).next()));
      case "nextBatch" -> texts(LongStream.of(client.nextBatch(c.sequence, c.count)));
      case "assign" -> entryOf(client.assign(c.sequence, c.key, scope, date));
      case "assignBatch" ->
          client.assignBatch(c.sequence, c.documents.stream().map(Driver::documentOf).toList())
              .stream()
              .map(Driver::resultOf)
              .toList();
      case "lastNumber" -> entryOf(client.lastNumber(c.sequence, scope, date));
      case "findNumber" ->
          entryOf(
              c.number == null
                  ? client.findNumber(c.sequence, c.key, scope)
                  : client.findNumber(c.sequence, c.number, scope, date));
      case "listNumbers" ->
          client.listNumbers(c.sequence, c.scope, date).map(Driver::entryOf).toList();
      case "nextText" -> {
        var drawn = client.nextText(c.sequence);
        yield Map.of("id", "" + drawn.id(), "text", drawn.text());
      }
      case "toText" ->
          client.toText(c.sequence, new ScopedId(c.id, scope, dateOf(c.period)), date);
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

  private static TicketdClient fake(List<Map<String, String>> sequences) {
    var byName = new HashMap<String, FakeSequence>();
    for (var one : sequences) {
      var strategy = one.get("strategy").toUpperCase(Locale.ROOT).replace('-', '_');
      var sequence = new FakeSequence(Strategy.valueOf(strategy), one.getOrDefault("template", ""));
      for (var option : one.entrySet()) {
        var value = option.getValue();
        sequence =
            switch (option.getKey()) {
              case "start" -> sequence.start(Long.parseLong(value));
              case "max" -> sequence.max(Long.parseLong(value));
              case "dated" -> sequence.dated(value);
              case "zone" -> sequence.zone(value);
              case "yearStarts" -> sequence.yearStarts(value);
              case "dayStarts" -> sequence.dayStarts(value);
              case "digits" -> sequence.digits(Integer.parseInt(value));
              default -> sequence;
            };
      }
      byName.put(one.get("name"), sequence);
    }
    return TicketdClient.fake(byName);
  }

  private static Document documentOf(Command c) {
    var scope = Objects.requireNonNullElse(c.scope, "");
    return new Document(c.key, scope, dateOf(c.date).orElse(null));
  }

  private static Object resultOf(Result result) {
    var error = result.error();
    return error.isPresent() ? Map.of("error", errorOf(error.get())) : entryOf(result.entry());
  }

  private static Object errorOf(TicketdException e) {
    long retryMs = e.retryAfter().orElse(Duration.ZERO).toMillis();
    return Map.of("reason", e.reason(), "message", e.getMessage(), "retryAfterMs", retryMs);
  }

  private static Object entryOf(Entry e) {
    return Map.ofEntries(
        Map.entry("number", "" + e.number()),
        Map.entry("firstNumber", "" + e.firstNumber()),
        Map.entry("text", e.text()),
        Map.entry("key", e.key()),
        Map.entry("scope", e.scope()),
        Map.entry("period", textOf(e.period())),
        Map.entry("date", textOf(e.date())),
        Map.entry("kind", e.kind().name().toLowerCase(Locale.ROOT)),
        Map.entry("caller", e.caller()),
        Map.entry("imported", e.imported()),
        Map.entry("assignedAtMs", e.assignedAt() == null ? 0 : e.assignedAt().toEpochMilli()));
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
