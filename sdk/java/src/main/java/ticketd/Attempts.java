package ticketd;

import io.grpc.Status;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;

/** A request's turns at the servers, and how they are told to a caller. */
final class Attempts {
  static final class Attempt {
    final Server server;
    final Exchange exchange;

    /** Out of the budget. */
    final boolean paid;

    TicketdException failure;

    Attempt(Server server, Exchange exchange, boolean paid) {
      this.server = server;
      this.exchange = exchange;
      this.paid = paid;
    }
  }

  final List<Attempt> all = new ArrayList<>();

  List<Attempt> pending() {
    return all.stream().filter(one -> one.failure == null).toList();
  }

  long countOn(Server server) {
    return all.stream().filter(one -> one.server == server).count();
  }

  /** The last attempt on each server, oldest first. */
  List<Attempt> latest() {
    var latest = new ArrayList<Attempt>();
    for (var attempt : all) {
      latest.removeIf(one -> one.server == attempt.server);
      latest.add(attempt);
    }
    return latest;
  }

  boolean hasFirmRefusal() {
    return chief().filter(Refusals::isFirm).isPresent();
  }

  void cancel() {
    all.forEach(one -> one.exchange.cancel());
    all.clear();
  }

  /** What has happened at each server. A message that several gave stands once. */
  String describe(ServerList list) {
    var said = new LinkedHashMap<String, String>();
    list.inUse()
        .forEach(one -> said.put(one.label, Objects.requireNonNullElse(one.failure, "not asked")));
    all.forEach(
        one ->
            said.put(one.server.label, one.failure == null ? "silent" : one.failure.getMessage()));
    said.putAll(list.unresolved());
    var labels = new LinkedHashMap<String, String>();
    said.forEach((label, message) -> labels.merge(message, label, (a, b) -> a + ", " + b));
    return labels.keySet().stream()
        .map(message -> labels.get(message) + ": " + message)
        .collect(Collectors.joining("; "));
  }

  /** One error for them all, with the reason of the one that tells the most. */
  TicketdException combined(ServerList list) {
    var chief = chief().filter(error -> !Refusals.isUnreachable(error));
    return new TicketdException(
        chief.map(TicketdException::reason).orElse(Reason.NO_SERVER),
        chief.map(TicketdException::code).orElse(Status.Code.UNAVAILABLE),
        "no server could serve the call: " + describe(list));
  }

  private Optional<TicketdException> chief() {
    return all.stream()
        .map(one -> one.failure)
        .filter(Objects::nonNull)
        .max(Comparator.comparingInt(Refusals::weightOf));
  }
}
