package ticketd;

import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** A server as it was listed. It may stand for several addresses. */
record Name(String host, int port, boolean fallback) {
  static final int MAX_SERVERS = 256;
  private static final int DEFAULT_PORT = 50051;
  private static final Pattern ADDRESS =
      Pattern.compile("(?:\\[([\\da-f:.]+)]|([\\w.-]{1,253}))(?::(\\d{1,5}))?/?");

  static List<Name> parseAll(Collection<String> servers, boolean fallback) {
    var names =
        servers.stream()
            .map(text -> text.strip().toLowerCase(Locale.ROOT))
            .filter(text -> !text.isEmpty())
            .map(text -> parse(text, fallback))
            .distinct()
            .toList();
    if (names.size() > MAX_SERVERS || (names.isEmpty() && !fallback)) {
      throw TicketdException.invalid("list 1 to 256 servers, such as \"ids-a:50051\"");
    }
    return names;
  }

  private static Name parse(String text, boolean fallback) {
    var match = ADDRESS.matcher(text);
    if (match.matches()) {
      int port = match.group(3) == null ? DEFAULT_PORT : Integer.parseInt(match.group(3));
      if (port >= 1 && port <= 65_535) {
        return new Name(match.group(match.group(1) == null ? 2 : 1), port, fallback);
      }
    }
    // A database URL given here by mistake has a password in it.
    var shown = text.contains("@") ? "a URL with credentials" : "\"%.80s\"".formatted(text);
    throw TicketdException.invalid(
        "a server is HOST:PORT with no scheme, such as ids-a:50051; got " + shown);
  }

  String withHost(String other) {
    return (other.contains(":") ? "[" + other + "]" : other) + ":" + port;
  }

  @Override
  public String toString() {
    return withHost(host);
  }
}
