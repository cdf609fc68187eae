package ticketd;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import ticketd.FakeSequence.Strategy;

class PrefetchTest {
  @Test
  void threadsNeverGetTheSameId() throws InterruptedException {
    try (var client =
        TicketdClient.fake(Map.of("orders", new FakeSequence(Strategy.AUTO_INCREMENT)))) {
      var ids = client.prefetch("orders", 3000);
      var taken = new long[800_000];
      var threads = new Thread[8];
      for (int at = 0; at < threads.length; at++) {
        var share = IntStream.range(at * 100_000, (at + 1) * 100_000);
        threads[at] = new Thread(() -> share.forEach(place -> taken[place] = ids.next()));
        threads[at].start();
      }
      for (var thread : threads) {
        thread.join();
      }
      Arrays.sort(taken);
      assertArrayEquals(LongStream.rangeClosed(1, taken.length).toArray(), taken);
    }
  }

  @Test
  void itStartsSmallAndGrowsWithUse() throws IOException {
    try (var server = new MockServer()) {
      var ids = server.client.prefetch("orders");
      for (int taken = 0; taken < 200_000; taken++) {
        ids.next();
      }
      assertTrue(server.counts.get(0) <= 101 && server.counts.size() < 50, "" + server.counts);
    }
  }

  @Test
  void onlyLargeJumpsOfTheWallClockAreStops() {
    var wallMs = new AtomicLong();
    var stops = new StopCounter(wallMs::get);
    for (var stepAndCount :
        new int[][] {{9000, 0}, {9000, 0}, {-9000, 0}, {11_000, 1}, {-11_000, 2}}) {
      wallMs.addAndGet(stepAndCount[0]);
      assertEquals(stepAndCount[1], stops.count());
    }
  }
}
