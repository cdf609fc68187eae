package ticketd;

import java.time.Instant;
import java.time.LocalDate;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import ticketd.v1.AssignRequest;
import ticketd.v1.AssignResponse;
import ticketd.v1.FindNumberRequest;
import ticketd.v1.FindNumberResponse;
import ticketd.v1.LastNumberRequest;
import ticketd.v1.LastNumberResponse;
import ticketd.v1.ListNumbersRequest;
import ticketd.v1.ListNumbersResponse;
import ticketd.v1.NumberEntry;

/** The calls on one gapless sequence's ledger. A date may be null. */
record Numbers(Calls calls, String sequence) {
  Numbers {
    Calls.checkName(sequence);
  }

  AssignRequest requestOf(Document document) {
    var request =
        AssignRequest.newBuilder()
            .setSequence(sequence)
            .setKey(checked("key", document.key()))
            .setScope(checked("scope", document.scope()));
    textOf(document.date()).ifPresent(request::setDate);
    return request.build();
  }

  Entry assign(Document document) {
    var type = AssignResponse.getDefaultInstance();
    return entryOf(calls.ledger("Assign", requestOf(document), type, sequence).getEntry());
  }

  Entry last(String scope, LocalDate date) {
    var request =
        LastNumberRequest.newBuilder().setSequence(sequence).setScope(checked("scope", scope));
    textOf(date).ifPresent(request::setDate);
    var type = LastNumberResponse.getDefaultInstance();
    return entryOf(calls.ledger("LastNumber", request.build(), type, sequence).getEntry());
  }

  Entry find(String key, String scope) {
    return find(FindNumberRequest.newBuilder().setKey(checked("key", key)), scope);
  }

  Entry find(long number, String scope, LocalDate date) {
    var request = FindNumberRequest.newBuilder().setNumber(number);
    textOf(date).ifPresent(request::setDate);
    return find(request, scope);
  }

  private Entry find(FindNumberRequest.Builder request, String scope) {
    request.setSequence(sequence).setScope(checked("scope", scope));
    var type = FindNumberResponse.getDefaultInstance();
    return entryOf(calls.ledger("FindNumber", request.build(), type, sequence).getEntry());
  }

  Stream<Entry> list(String scope, LocalDate date) {
    var request =
        ListNumbersRequest.newBuilder().setSequence(sequence).setPageSize(Batch.MAX_ITEMS);
    if (scope != null) {
      request.setScope(checked("scope", scope));
    }
    textOf(date).ifPresent(request::setDate);
    return Stream.iterate(
            page(request),
            Objects::nonNull,
            before ->
                before.getNextPageToken().isEmpty()
                    ? null
                    : page(request.setPageToken(before.getNextPageToken())))
        .flatMap(page -> page.getEntriesList().stream())
        .map(Numbers::entryOf);
  }

  private ListNumbersResponse page(ListNumbersRequest.Builder request) {
    var type = ListNumbersResponse.getDefaultInstance();
    return calls.ledger("ListNumbers", request.build(), type, sequence);
  }

  static Entry entryOf(NumberEntry entry) {
    var time = entry.getAssignedAt();
    return new Entry(
        entry.getNumber(),
        entry.getText(),
        dateOf(entry.getPeriod()),
        entry.hasAssignedAt() ? Instant.ofEpochSecond(time.getSeconds(), time.getNanos()) : null,
        entry.getKey(),
        entry.getScope(),
        dateOf(entry.getDate()),
        switch (entry.getKind()) {
          case ENTRY_KIND_ASSIGNED -> Entry.Kind.ASSIGNED;
          case ENTRY_KIND_ADVANCED -> Entry.Kind.ADVANCED;
          default -> Entry.Kind.LOST;
        },
        entry.hasFirstNumber() ? entry.getFirstNumber() : entry.getNumber(),
        entry.getCaller(),
        entry.getImported());
  }

  static Optional<LocalDate> dateOf(String text) {
    return text.isEmpty() ? Optional.empty() : Optional.of(LocalDate.parse(text));
  }

  static Optional<String> textOf(LocalDate date) {
    return Optional.ofNullable(date).map(LocalDate::toString);
  }

  private static String checked(String name, String text) {
    return Calls.checkText(Reason.INVALID_ARGUMENT, name, text);
  }
}
