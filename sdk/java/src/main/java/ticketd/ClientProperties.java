package ticketd;

import io.grpc.TlsChannelCredentials;
import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/**
 * A client's options as properties, for Hibernate and Spring Boot. Letter case and separators do
 * not count in a name, so {@code TICKETD_CLUSTER_ID} is {@code ticketd.cluster-id}.
 */
public final class ClientProperties {
  public static final String SERVERS = "ticketd.servers";
  public static final String CLIENT = "ticketd.client";
  private static final String FALLBACK_SERVERS = "ticketd.fallback-servers";
  private static final String TOKEN = "ticketd.token";
  private static final String CLUSTER_ID = "ticketd.cluster-id";
  private static final String TIMEOUT = "ticketd.timeout";
  private static final String HEDGE_AFTER = "ticketd.hedge-after";
  private static final String TLS = "ticketd.tls";
  private static final String CA = "ticketd.tls-ca";
  private static final String CERT = "ticketd.tls-cert";
  private static final String KEY = "ticketd.tls-key";
  private static final String SERVER_NAME = "ticketd.tls-server-name";
  private static final String BUNDLE = "ticketd.ssl.bundle";
  private static final List<String> NAMES =
      List.of(
          SERVERS,
          FALLBACK_SERVERS,
          TOKEN,
          CLUSTER_ID,
          TIMEOUT,
          HEDGE_AFTER,
          TLS,
          CA,
          CERT,
          KEY,
          SERVER_NAME,
          BUNDLE,
          CLIENT);

  private final Map<String, Object> values = new HashMap<>();

  /**
   * Takes ticketd's from among any properties. It refuses an unknown name that starts with {@code
   * ticketd.}, since a misspelt cluster id would be no guard.
   */
  public ClientProperties(Map<String, ?> properties) {
    properties.forEach(
        (given, value) -> {
          var name = nameOf(given).orElse(null);
          if (name == null && given.startsWith("ticketd.")) {
            throw TicketdException.invalid("The property " + given + " is not one of " + NAMES);
          }
          if (name != null
              && value != null
              && !value.equals(values.computeIfAbsent(name, absent -> value))) {
            throw TicketdException.invalid(name + " has two values, under two spellings");
          }
        });
  }

  /** The usual spelling of a property, if it is one of ticketd's. */
  public static Optional<String> nameOf(String spelling) {
    var bare = bare(spelling);
    return NAMES.stream().filter(name -> bare(name).equals(bare)).findAny();
  }

  /** The client that was given as {@code ticketd.client}, if one was. */
  public Optional<TicketdClient> givenClient() {
    return values.get(CLIENT) instanceof TicketdClient given
        ? Optional.of(given)
        : Optional.empty();
  }

  /**
   * Makes a client. {@code bundles} gives the certificates that {@code ticketd.ssl.bundle} names.
   */
  public TicketdClient build(Function<String, TlsChannelCredentials.Builder> bundles) {
    var needed =
        "set the property "
            + SERVERS
            + ", such as ids-a:50051,ids-b:50051, or give a TicketdClient as "
            + CLIENT;
    var builder =
        TicketdClient.builder(
            text(SERVERS).orElseThrow(() -> TicketdException.invalid(needed)).split(","));
    text(FALLBACK_SERVERS)
        .map(list -> List.of(list.split(",")))
        .ifPresent(builder::fallbackServers);
    text(TOKEN).ifPresent(builder::token);
    text(CLUSTER_ID).ifPresent(builder::clusterId);
    duration(TIMEOUT).ifPresent(builder::timeout);
    duration(HEDGE_AFTER).ifPresent(builder::hedgeAfter);
    if (usesTls()) {
      var tls =
          withFiles(text(BUNDLE).map(bundles).orElseGet(TlsChannelCredentials::newBuilder)).build();
      text(SERVER_NAME).ifPresentOrElse(name -> builder.tls(tls, name), () -> builder.tls(tls));
    }
    return builder.build();
  }

  private boolean usesTls() {
    var implied =
        List.of(CA, CERT, KEY, SERVER_NAME, BUNDLE).stream().anyMatch(values::containsKey);
    return switch (text(TLS).orElse("" + implied).toLowerCase(Locale.ROOT)) {
      case "true", "1" -> true;
      case "false", "0" -> false;
      default -> throw TicketdException.invalid(TLS + " must be true or false");
    };
  }

  private TlsChannelCredentials.Builder withFiles(TlsChannelCredentials.Builder tls) {
    if (values.containsKey(CERT) != values.containsKey(KEY)) {
      throw TicketdException.invalid("give both of " + CERT + " and " + KEY + ", or neither");
    }
    try {
      if (values.containsKey(CA)) {
        tls.trustManager(file(CA));
      }
      return values.containsKey(CERT) ? tls.keyManager(file(CERT), file(KEY)) : tls;
    } catch (IOException error) {
      throw TicketdException.invalid("a file for TLS cannot be read: " + error.getMessage());
    }
  }

  private File file(String name) {
    var file = new File(text(name).orElseThrow());
    if (!file.canRead()) {
      // Not its value, which may be the key itself.
      throw TicketdException.invalid(name + " must be the path of a PEM file that can be read");
    }
    return file;
  }

  private Optional<Duration> duration(String name) {
    return text(name)
        .map(
            text -> {
              if (!text.matches("\\d{1,9}(ms|s|m)")) {
                throw TicketdException.invalid(name + " must be such as 500ms or 5s; got " + text);
              }
              return text.endsWith("ms")
                  ? Duration.ofMillis(Long.parseLong(text.replace("ms", "")))
                  : Duration.parse("PT" + text);
            });
  }

  private Optional<String> text(String name) {
    return Optional.ofNullable(values.get(name)).map(value -> value.toString().strip());
  }

  private static String bare(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[._-]", "");
  }
}
