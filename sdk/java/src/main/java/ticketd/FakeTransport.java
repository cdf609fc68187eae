package ticketd;

import com.google.protobuf.Message;
import io.grpc.Status;
import java.time.InstantSource;
import java.util.HashMap;
import java.util.Map;

/** Answers a fake client's calls from memory. */
final class FakeTransport implements Transport {
  volatile boolean outage;
  private final Map<String, FakeIssuer> issuers = new HashMap<>();

  FakeTransport(Map<String, FakeSequence> sequences, InstantSource clock) {
    sequences.forEach(
        (name, one) -> issuers.put(Calls.checkName(name), new FakeIssuer(one, clock)));
  }

  @Override
  public synchronized Message call(Request request, long deadlineMs) {
    if (outage) {
      var message = "no server could serve the call: the fake has an outage";
      throw new TicketdException(Reason.NO_SERVER, Status.Code.UNAVAILABLE, message);
    }
    var issuer = issuers.get(request.sequence());
    if (issuer == null) {
      var message = "the fake has no sequence \"" + request.sequence() + "\"";
      throw new TicketdException(Reason.UNKNOWN_SEQUENCE, Status.Code.NOT_FOUND, message);
    }
    return issuer.answer(request.message());
  }

  @Override
  public String clusterId() {
    return "fake";
  }

  @Override
  public void close() {}
}
