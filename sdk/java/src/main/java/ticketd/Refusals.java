package ticketd;

import io.grpc.Status.Code;
import java.util.Set;

/** What an error from one server says about the others. */
final class Refusals {
  private static final Set<Code> CALLERS_CODES =
      Set.of(
          Code.INVALID_ARGUMENT,
          Code.NOT_FOUND,
          Code.ALREADY_EXISTS,
          Code.PERMISSION_DENIED,
          Code.FAILED_PRECONDITION,
          Code.OUT_OF_RANGE,
          Code.UNAUTHENTICATED);

  private Refusals() {}

  /** This server will keep to it, but another may reach the node, or still hold IDs. */
  static boolean isFirm(TicketdException error) {
    return error.is(Reason.NODE_REQUIRED) || error.is(Reason.SEQUENCE_EXHAUSTED);
  }

  /** Another server would answer the same, or would multiply a quota. */
  static boolean isCallersOwn(TicketdException error) {
    return error.is(Reason.QUOTA_EXCEEDED)
        || (CALLERS_CODES.contains(error.code()) && !isFirm(error) && !error.is(Reason.NO_SERVER));
  }

  /** Of the errors of a batch's item, only these may be its server's own. */
  static boolean mayServeElsewhere(int code, String reason) {
    return code == Code.UNAVAILABLE.value()
        || code == Code.INTERNAL.value()
        || reason.equals(Reason.TOO_MANY_WAITING);
  }

  /** A server that lacks a method gives no reason either, but it was reached. */
  static boolean isUnreachable(TicketdException error) {
    return error != null && error.is(Reason.NO_SERVER) && error.code() != Code.UNIMPLEMENTED;
  }

  /** The connection is of no further use. A new one to a balancer may lead to another server. */
  static boolean isLost(TicketdException error) {
    return isUnreachable(error) || error.is(Reason.DRAINING);
  }

  /** How much an error tells the caller. Of several, the highest gives the call its reason. */
  static int weightOf(TicketdException error) {
    return switch (error.reason()) {
      case Reason.NO_SERVER -> isUnreachable(error) ? 0 : 2;
      case Reason.WRONG_CLUSTER -> 1;
      case Reason.NO_NODE -> 3;
      default -> isFirm(error) ? 5 : 4;
    };
  }
}
