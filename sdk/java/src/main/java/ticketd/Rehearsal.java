package ticketd;

import io.grpc.ChannelCredentials;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * A JVM's first call loads over a thousand classes, which can take seconds on a busy machine. So
 * that none of a caller's timeout goes on that, a call is first made to a socket of our own, on
 * loopback, which hangs up.
 */
final class Rehearsal {
  private static final long LIMIT_MS = 30_000;

  /** TLS has classes of its own. */
  private static final Set<Class<?>> DONE = new HashSet<>();

  private Rehearsal() {}

  static synchronized void runOnce(ChannelCredentials credentials) {
    if (!DONE.add(credentials.getClass())) {
      return;
    }
    var threads = new Threads();
    try (var socket = new ServerSocket(0, 0, InetAddress.getLoopbackAddress())) {
      threads.execute(() -> hangUp(socket));
      var name = new Name(socket.getInetAddress().getHostAddress(), socket.getLocalPort(), false);
      var settings = new Settings(List.of(name), null, credentials, null, null, LIMIT_MS);
      // The socket closes first, so that the client need not wait for its thread.
      try (var client = new TicketdClient(new Failover(settings, threads), threads, LIMIT_MS);
          socket) {
        client.next("rehearsal");
      }
    } catch (IOException | TicketdException end) {
      Threads.LOG.log(Level.TRACE, "the rehearsal has ended: {0}", end);
    }
  }

  private static void hangUp(ServerSocket socket) {
    try {
      while (true) {
        try (var connection = socket.accept()) {
          connection.getInputStream().read();
        }
      }
    } catch (IOException closed) {
      // The rehearsal is over.
    }
  }
}
