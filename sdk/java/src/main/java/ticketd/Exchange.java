package ticketd;

import com.google.protobuf.Message;
import io.grpc.ClientCall;
import io.grpc.Metadata;
import io.grpc.Status;
import java.util.Objects;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;

/** One request on one connection. */
final class Exchange extends ClientCall.Listener<Message> {
  static final Metadata.Key<String> CLUSTER = key("ticketd-cluster");
  private static final Metadata.Key<String> REASON = key("ticketd-reason");
  private static final Metadata.Key<String> MAX_COUNT = key("ticketd-max-count");
  private static final Metadata.Key<String> RETRY_AFTER = key("ticketd-retry-after-ms");

  final Connection connection;
  final long startedAtMs = Clock.nowMs();
  volatile String clusterId;
  volatile Message response;
  TicketdException error;
  boolean ended;
  private final ClientCall<Message, Message> call;
  private final Lock lock;
  private final Consumer<Exchange> onEnd;

  Exchange(
      Connection connection,
      ClientCall<Message, Message> call,
      Lock lock,
      Consumer<Exchange> onEnd) {
    this.connection = connection;
    this.call = call;
    this.lock = lock;
    this.onEnd = onEnd;
  }

  static Metadata.Key<String> key(String name) {
    return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
  }

  /** Headers have come before the answer: the server is alive, and waits for its nodes. */
  boolean isWorking() {
    return clusterId != null;
  }

  void cancel() {
    if (!ended) {
      call.cancel("no longer wanted", null);
    }
  }

  @Override
  public void onHeaders(Metadata headers) {
    clusterId = headers.get(CLUSTER);
  }

  @Override
  public void onMessage(Message message) {
    response = message;
  }

  @Override
  public void onClose(Status status, Metadata trailers) {
    lock.lock();
    try {
      ended = true;
      if (clusterId == null) {
        clusterId = trailers.get(CLUSTER);
      }
      if (!status.isOk()) {
        error = errorOf(status, trailers);
      } else if (response == null) {
        error = errorOf(Status.INTERNAL.withDescription("the answer has no message"), trailers);
      }
      onEnd.accept(this);
    } finally {
      lock.unlock();
    }
  }

  /** A status without a reason did not come from ticketd, but from gRPC or a balancer. */
  private static TicketdException errorOf(Status status, Metadata trailers) {
    var message = Objects.requireNonNullElse(status.getDescription(), status.getCode().name());
    if (status.getCause() != null) {
      message += " (" + status.getCause().getMessage() + ")";
    }
    if (status.getCode() == Status.Code.UNIMPLEMENTED) {
      message += ". This library needs servers of release 0.3.0 or later";
    }
    var reason = Objects.requireNonNullElse(trailers.get(REASON), Reason.NO_SERVER);
    return new TicketdException(
        reason,
        status.getCode(),
        message,
        numberOf(trailers.get(MAX_COUNT)),
        numberOf(trailers.get(RETRY_AFTER)));
  }

  private static int numberOf(String text) {
    return text != null && text.matches("\\d{1,9}") ? Integer.parseInt(text) : 0;
  }
}
