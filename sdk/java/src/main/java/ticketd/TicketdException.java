package ticketd;

import io.grpc.Status;
import java.time.Duration;
import java.util.Optional;

/** Every failure of a call. */
public final class TicketdException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final String reason;
  private final Status.Code code;
  private final int maxCount;
  private final int retryAfterMs;

  /** For tests of code that handles failures. */
  public TicketdException(String reason, Status.Code code, String message) {
    this(reason, code, message, 0, 0);
  }

  TicketdException(
      String reason, Status.Code code, String message, int maxCount, int retryAfterMs) {
    super(message);
    this.reason = reason;
    this.code = code;
    this.maxCount = maxCount;
    this.retryAfterMs = retryAfterMs;
  }

  /** A stable word to branch on, such as {@link Reason#UNKNOWN_SEQUENCE}. */
  public String reason() {
    return reason;
  }

  /** The gRPC status. */
  public Status.Code code() {
    return code;
  }

  /** With {@code QUOTA_EXCEEDED}: how long to wait before asking again. */
  public Optional<Duration> retryAfter() {
    return retryAfterMs > 0 ? Optional.of(Duration.ofMillis(retryAfterMs)) : Optional.empty();
  }

  @Override
  public String toString() {
    return getClass().getName() + ": " + reason + ": " + getMessage();
  }

  /** With COUNT_ABOVE_RATE: the most IDs that one request may ask for. Otherwise 0. */
  int maxCount() {
    return maxCount;
  }

  boolean is(String reason) {
    return this.reason.equals(reason);
  }

  /** The same, with the stack of the thread that will throw it. */
  TicketdException here() {
    return new TicketdException(reason, code, getMessage(), maxCount, retryAfterMs);
  }

  static TicketdException invalid(String reason, String message) {
    return new TicketdException(reason, Status.Code.INVALID_ARGUMENT, message);
  }

  static TicketdException invalid(String message) {
    return invalid(Reason.INVALID_ARGUMENT, message);
  }

  static TicketdException wrongCluster(String message) {
    return new TicketdException(Reason.WRONG_CLUSTER, Status.Code.UNAVAILABLE, message);
  }

  static TicketdException closed() {
    return new TicketdException(Reason.CLOSED, Status.Code.CANCELLED, "the client is closed");
  }

  static TicketdException timeout(String details) {
    return new TicketdException(
        Reason.TIMEOUT, Status.Code.DEADLINE_EXCEEDED, "no answer in time: " + details);
  }

  /** It sets the thread's interrupt flag again. */
  static TicketdException interrupted() {
    Thread.currentThread().interrupt();
    return new TicketdException(
        Reason.ABORTED, Status.Code.CANCELLED, "the thread was interrupted");
  }
}
