package ticketd;

import com.google.common.hash.Hashing;
import com.google.protobuf.Message;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import ticketd.v1.NextBlocksResponse;
import ticketd.v1.NextTextResponse;

/** What has been learnt of one sequence. A server that refuses it may serve the others. */
final class Route {
  boolean mayBeOrdered = true;
  int maxCached = Integer.MAX_VALUE;
  double usualMs;
  private final String sequence;
  private final Map<Server, Long> shunnedUntilMs = new HashMap<>();
  private int turn = ThreadLocalRandom.current().nextInt();

  Route(String sequence) {
    this.sequence = sequence;
  }

  /** Rendezvous hashing. The clients of all languages and releases must agree on it. */
  static long score(String sequence, String address) {
    var hash = Hashing.sha256().hashString(sequence + " " + address, StandardCharsets.UTF_8);
    return ByteBuffer.wrap(hash.asBytes()).getLong() >>> 16;
  }

  /** The likeliest to serve, or null if there is none. */
  Server pick(List<Server> servers) {
    long nowMs = Clock.nowMs();
    shunnedUntilMs.values().removeIf(untilMs -> nowMs >= untilMs);
    int bestRank = servers.stream().mapToInt(this::rankOf).min().orElse(0);
    var best = servers.stream().filter(server -> rankOf(server) == bestRank).toList();
    if (best.isEmpty()) {
      return null;
    }
    // Servers that draw an ordered sequence at once would race each other.
    return mayBeOrdered
        ? Collections.max(best, Comparator.comparingLong(one -> score(sequence, one.address)))
        : best.get(Math.floorMod(turn++, best.size()));
  }

  boolean isPromising(Server server) {
    return server.failure == null && !shunnedUntilMs.containsKey(server);
  }

  void shun(Server server) {
    shunnedUntilMs.put(server, Clock.nowMs() + 1000);
  }

  void answered(Message response, long tookMs) {
    usualMs += (tookMs - usualMs) / 8;
    if (response instanceof NextBlocksResponse blocks) {
      mayBeOrdered = blocks.getOrdered();
      maxCached = blocks.hasMaxCached() ? blocks.getMaxCached() : Integer.MAX_VALUE;
    } else if (response instanceof NextTextResponse texts) {
      mayBeOrdered = texts.getOrdered();
    }
  }

  /** Lower is better. */
  private int rankOf(Server server) {
    int standing = server.failure != null ? 2 : isPromising(server) ? 0 : 1;
    return 2 * standing + (server.name.fallback() ? 1 : 0);
  }
}
