package ticketd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.google.gson.Gson;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.InstantSource;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.junit.jupiter.api.Test;
import ticketd.FakeSequence.Strategy;

class FakeTest {
  record Vector(Map<String, String> sequence, Map<String, String> call, long number, String text) {}

  record Vectors(List<Vector> texts) {}

  /** The conformance suite has the rest of the vectors. It cannot set a clock. */
  @Test
  void givesTheServersTextsAtAnyTime() throws IOException {
    var json = Files.readString(Path.of("../../test/vectors/texts.json"));
    var all = new Gson().fromJson(json, Vectors.class).texts;
    var timed = all.stream().filter(one -> one.call.containsKey("now")).toList();
    assertFalse(timed.isEmpty());
    for (var vector : timed) {
      var strategy = Strategy.valueOf(vector.sequence.get("strategy").toUpperCase(Locale.ROOT));
      var sequence = new FakeSequence(strategy, vector.sequence.get("template"), vector.sequence);
      var clock = InstantSource.fixed(Instant.parse(vector.call.get("now")));
      try (var client = TicketdClient.fake(Map.of("s", sequence), clock)) {
        var expected = new IdText(vector.number, vector.text);
        if (strategy == Strategy.GAPLESS) {
          var date = Numbers.dateOf(vector.call.getOrDefault("date", "")).orElse(null);
          var entry = client.assign("s", "key", "", date);
          assertEquals(expected, new IdText(entry.number(), entry.text()));
        } else {
          assertEquals(expected, client.nextText("s"));
        }
      }
    }
  }
}
