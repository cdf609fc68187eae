package ticketd;

import com.google.protobuf.Message;
import java.nio.charset.StandardCharsets;
import java.util.regex.Pattern;
import ticketd.v1.AssignBatchRequest;
import ticketd.v1.AssignBatchResponse;
import ticketd.v1.NextBlocksRequest;
import ticketd.v1.NextBlocksResponse;
import ticketd.v1.NextTextRequest;
import ticketd.v1.NextTextResponse;
import ticketd.v1.ParseTextRequest;
import ticketd.v1.ParseTextResponse;
import ticketd.v1.ToTextRequest;
import ticketd.v1.ToTextResponse;

/** The methods of the API, each with its types. */
record Calls(Transport transport, Threads threads, long timeoutMs) {
  static final int MAX_COUNT = 1_000_000;
  private static final Pattern NAME = Pattern.compile("[a-z0-9][a-z0-9._-]{0,63}");

  static String checkName(String sequence) {
    if (sequence == null || !NAME.matcher(sequence).matches()) {
      throw TicketdException.invalid(
          Reason.INVALID_NAME,
          "sequence must be 1 to 64 characters of a-z, 0-9, \".\", \"_\" and \"-\", starting with a"
              + " letter or digit; got \"%.80s\"".formatted(sequence));
    }
    return sequence;
  }

  /**
   * Servers have far lower limits, but gRPC gives no reason for refusing too large a request. And
   * protobuf sends half of a surrogate pair as "?", which would give two keys one number.
   */
  static String checkText(String reason, String name, String text) {
    if (text == null
        || text.length() > 4096
        || !StandardCharsets.UTF_8.newEncoder().canEncode(text)) {
      throw TicketdException.invalid(reason, name + " is null, too long, or not valid Unicode");
    }
    return text;
  }

  long deadlineMs() {
    return Clock.nowMs() + timeoutMs;
  }

  NextBlocksResponse draw(String sequence, int count, boolean forCache, long deadlineMs) {
    var message =
        NextBlocksRequest.newBuilder()
            .setSequence(checkName(sequence))
            .setCount(count)
            .setForCache(forCache)
            .build();
    return call(
        "IdService/NextBlocks",
        message,
        NextBlocksResponse.getDefaultInstance(),
        sequence,
        count,
        deadlineMs);
  }

  /** A method of NumberService. {@code response} is any message of the answer's type. */
  <R extends Message> R ledger(String method, Message message, R response, String sequence) {
    return call("NumberService/" + method, message, response, sequence, 0, deadlineMs());
  }

  AssignBatchResponse assignBatch(AssignBatchRequest message, long deadlineMs) {
    var response = AssignBatchResponse.getDefaultInstance();
    var sequence = message.getRequests(0).getSequence();
    return call("NumberService/AssignBatch", message, response, sequence, 0, deadlineMs);
  }

  NextTextResponse nextText(NextTextRequest message) {
    var response = NextTextResponse.getDefaultInstance();
    return call("IdService/NextText", message, response, message.getSequence(), 1, deadlineMs());
  }

  ToTextResponse toText(ToTextRequest message) {
    var response = ToTextResponse.getDefaultInstance();
    return call("IdService/ToText", message, response, message.getSequence(), 0, deadlineMs());
  }

  ParseTextResponse parseText(ParseTextRequest message) {
    var response = ParseTextResponse.getDefaultInstance();
    return call("IdService/ParseText", message, response, message.getSequence(), 0, deadlineMs());
  }

  @SuppressWarnings("unchecked") // A transport answers with the type that it is given.
  private <R extends Message> R call(
      String method, Message message, R response, String sequence, int count, long deadlineMs) {
    if (threads.isClosing()) {
      throw TicketdException.closed();
    }
    if (Thread.currentThread().isInterrupted()) {
      throw TicketdException.interrupted();
    }
    var request = new Transport.Request(method, message, response, sequence, count);
    return (R) transport.call(request, deadlineMs);
  }
}
