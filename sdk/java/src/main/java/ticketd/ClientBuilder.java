package ticketd;

import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;

/** The options of a {@link TicketdClient}. A bad one throws {@link TicketdException} at once. */
public final class ClientBuilder {
  private final List<Name> servers;
  private List<Name> fallbackServers = List.of();
  private String token;
  private ChannelCredentials credentials = InsecureChannelCredentials.create();
  private String serverName;
  private String clusterId;
  private long timeoutMs = 5000;
  private long hedgeAfterMs = 100;

  ClientBuilder(Collection<String> servers) {
    this.servers = Name.parseAll(servers, false);
  }

  /** Servers that are used only while none of the others answers. */
  public ClientBuilder fallbackServers(Collection<String> servers) {
    fallbackServers = Name.parseAll(servers, true);
    return this;
  }

  /** A caller's token, or null for none. */
  public ClientBuilder token(String token) {
    this.token = header("token", token);
    return this;
  }

  /** Turns TLS on. {@code TlsChannelCredentials.create()} trusts the JVM's authorities. */
  public ClientBuilder tls(ChannelCredentials credentials) {
    this.credentials = Objects.requireNonNull(credentials);
    return this;
  }

  /** Turns TLS on, with the name that certificates must have in place of each server's host. */
  public ClientBuilder tls(ChannelCredentials credentials, String serverName) {
    this.serverName = Name.parseAll(List.of(serverName), false).get(0).host();
    return tls(credentials);
  }

  /** The only cluster to use. With null, the default, it is the one that answers first. */
  public ClientBuilder clusterId(String clusterId) {
    this.clusterId =
        header("clusterId", clusterId == null ? null : clusterId.toLowerCase(Locale.ROOT));
    return this;
  }

  /** The longest that a call takes, failover included. The default is 5 s. */
  public ClientBuilder timeout(Duration timeout) {
    timeoutMs = milliseconds("timeout", timeout);
    return this;
  }

  /** How long a server may be silent before another is asked too. The default is 100 ms. */
  public ClientBuilder hedgeAfter(Duration silence) {
    hedgeAfterMs = milliseconds("hedgeAfter", silence);
    return this;
  }

  /** Makes a client, which connects at its first call. A JVM's first also loads gRPC. */
  public TicketdClient build() {
    Rehearsal.runOnce(credentials);
    var names = Stream.concat(servers.stream(), fallbackServers.stream()).toList();
    var settings = new Settings(names, token, credentials, serverName, clusterId, hedgeAfterMs);
    var threads = new Threads();
    return new TicketdClient(new Failover(settings, threads), threads, timeoutMs);
  }

  private static String header(String name, String value) {
    if (value != null && !value.strip().matches("[!-~]{1,1024}")) {
      throw TicketdException.invalid(
          name + " must be 1 to 1024 printable ASCII characters, without spaces");
    }
    return value == null ? null : value.strip();
  }

  static long milliseconds(String name, Duration time) {
    if (time.compareTo(Duration.ofDays(24)) > 0 || time.compareTo(Duration.ofMillis(1)) < 0) {
      throw TicketdException.invalid(name + " must be from 1 ms to 24 days; got " + time);
    }
    return time.toMillis();
  }
}
