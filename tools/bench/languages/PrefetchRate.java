import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import ticketd.Prefetch;
import ticketd.TicketdClient;

/** PrefetchRate SERVER SECONDS KIND...: prints the IDs a second of each kind, in turn. */
final class PrefetchRate {
  private static final int CHUNK = 10_000;
  private static final AtomicLong COUNTER = new AtomicLong();
  static long sink;

  public static void main(String[] args) {
    var ids = TicketdClient.builder(args[0]).build().prefetch("orders");
    double seconds = Double.parseDouble(args[1]);
    for (var kind : List.of(args).subList(2, args.length)) {
      long started = System.nanoTime();
      double count = 0;
      for (; System.nanoTime() - started < seconds * 1e9; count += CHUNK) {
        sink += kind.equals("ticketd") ? prefetch(ids) : loop();
      }
      System.out.println(kind + " " + count * 1e9 / (System.nanoTime() - started));
    }
  }

  private static long prefetch(Prefetch ids) {
    long sum = 0;
    for (int at = 0; at < CHUNK; at++) {
      sum += ids.next();
    }
    return sum;
  }

  private static long loop() {
    long sum = 0;
    for (int at = 0; at < CHUNK; at++) {
      sum += System.currentTimeMillis() + COUNTER.incrementAndGet();
    }
    return sum;
  }
}
