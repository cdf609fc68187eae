package ticketd;

import com.google.protobuf.Message;
import io.grpc.Status;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import ticketd.FakeSequence.Strategy;
import ticketd.v1.AssignRequest;
import ticketd.v1.AssignResponse;
import ticketd.v1.NextBlocksRequest;
import ticketd.v1.NextBlocksResponse;
import ticketd.v1.NextTextResponse;
import ticketd.v1.ParseTextRequest;
import ticketd.v1.ParseTextResponse;
import ticketd.v1.ToTextRequest;
import ticketd.v1.ToTextResponse;

/** Answers a fake client's calls from memory. */
final class FakeTransport implements Transport {
  private static final Pattern TEMPLATE = Pattern.compile("([^{}]*)\\{n(?::(\\d{1,2}))?}([^{}]*)");

  private final Map<String, Sequence> sequences = new HashMap<>();

  FakeTransport(Map<String, FakeSequence> definitions) {
    definitions.forEach((name, one) -> sequences.put(Calls.checkName(name), new Sequence(one)));
  }

  @Override
  public synchronized Message call(Request request, long deadlineMs) {
    var sequence = sequences.get(request.sequence());
    if (sequence == null) {
      var message = "the fake has no sequence \"" + request.sequence() + "\"";
      throw new TicketdException("UNKNOWN_SEQUENCE", Status.Code.NOT_FOUND, message);
    }
    if (request.message() instanceof NextBlocksRequest message) {
      return sequence.draw(message);
    } else if (request.message() instanceof AssignRequest message) {
      return sequence.assign(message);
    } else if (request.message() instanceof ToTextRequest message) {
      return ToTextResponse.newBuilder()
          .addTexts(sequence.format(message.getIds(0).getId()))
          .build();
    } else if (request.message() instanceof ParseTextRequest message) {
      return sequence.parse(message.getTexts(0).strip(), message.getScope());
    }
    return sequence.nextText();
  }

  @Override
  public String clusterId() {
    return "fake";
  }

  @Override
  public void close() {}

  private static final class Sequence {
    private final Strategy strategy;
    private final String prefix;
    private final int width;
    private final String suffix;
    private final Map<String, Long> lastByScope = new HashMap<>();
    private final Map<List<String>, AssignResponse> assigned = new HashMap<>();

    Sequence(FakeSequence definition) {
      var parts = TEMPLATE.matcher(definition.template());
      if (!parts.matches()) {
        throw TicketdException.invalid(
            "a fake's template is text around one {n}; got " + definition.template());
      }
      strategy = definition.strategy();
      prefix = parts.group(1);
      width = parts.group(2) == null ? 0 : Integer.parseInt(parts.group(2));
      suffix = parts.group(3);
    }

    Message draw(NextBlocksRequest request) {
      require(
          strategy != Strategy.GAPLESS && !(request.getForCache() && strategy == Strategy.ORDERED));
      int count = request.getCount();
      var response = NextBlocksResponse.newBuilder();
      response.addBlocksBuilder().setFirst(count("", count)).setStep(1).setCount(count);
      return response.build();
    }

    Message nextText() {
      require(strategy != Strategy.GAPLESS);
      long id = count("", 1);
      var response = NextTextResponse.newBuilder();
      response.addIdsBuilder().setId(id).setText(format(id));
      return response.build();
    }

    Message assign(AssignRequest request) {
      require(strategy == Strategy.GAPLESS);
      var key = request.getKey();
      if (key.isEmpty() || key.getBytes(StandardCharsets.UTF_8).length > 255) {
        throw TicketdException.invalid("a key has 1 to 255 bytes");
      }
      return assigned.computeIfAbsent(
          List.of(request.getScope(), key),
          absent -> {
            long number = count(request.getScope(), 1);
            var response = AssignResponse.newBuilder();
            var entry = response.getEntryBuilder().setNumber(number).setText(format(number));
            entry.getAssignedAtBuilder().setSeconds(Instant.now().getEpochSecond());
            return response.build();
          });
    }

    String format(long id) {
      var digits = Long.toString(id);
      return prefix + "0".repeat(Math.max(0, width - digits.length())) + digits + suffix;
    }

    Message parse(String text, String scope) {
      var pattern = "(?i)" + Pattern.quote(prefix) + "0*(\\d{1,18})" + Pattern.quote(suffix);
      var match = Pattern.compile(pattern).matcher(text);
      long id = match.matches() ? Long.parseLong(match.group(1)) : 0;
      if (id < 1 || !format(id).equalsIgnoreCase(text)) {
        throw TicketdException.invalid("INVALID_ID", "the text does not look like " + format(1));
      }
      var response = ParseTextResponse.newBuilder();
      response.addResultsBuilder().getParsedBuilder().setId(id).setScope(scope);
      return response.build();
    }

    private long count(String scope, long count) {
      return lastByScope.merge(scope, count, Long::sum) - count + 1;
    }

    private static void require(boolean allowed) {
      if (!allowed) {
        var message = "the call does not apply to the sequence's strategy";
        throw new TicketdException("WRONG_STRATEGY", Status.Code.FAILED_PRECONDITION, message);
      }
    }
  }
}
