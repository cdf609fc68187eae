package ticketd;

import io.grpc.ChannelCredentials;
import java.util.List;

/** What a builder was given. The token, server name and cluster id may be null. */
record Settings(
    List<Name> names,
    String token,
    ChannelCredentials credentials,
    String serverName,
    String clusterId,
    long hedgeAfterMs) {
  @Override
  public String toString() {
    return names.toString(); // Never the token.
  }
}
