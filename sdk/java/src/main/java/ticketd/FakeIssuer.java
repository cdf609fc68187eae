package ticketd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Message;
import io.grpc.Status;
import java.time.InstantSource;
import java.time.LocalDate;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import ticketd.FakeSequence.Strategy;
import ticketd.v1.AssignBatchRequest;
import ticketd.v1.AssignBatchResponse;
import ticketd.v1.AssignRequest;
import ticketd.v1.AssignResponse;
import ticketd.v1.EntryKind;
import ticketd.v1.FindNumberRequest;
import ticketd.v1.FindNumberResponse;
import ticketd.v1.IdText;
import ticketd.v1.LastNumberRequest;
import ticketd.v1.LastNumberResponse;
import ticketd.v1.ListNumbersRequest;
import ticketd.v1.ListNumbersResponse;
import ticketd.v1.NextBlocksRequest;
import ticketd.v1.NextBlocksResponse;
import ticketd.v1.NextTextRequest;
import ticketd.v1.NextTextResponse;
import ticketd.v1.NumberEntry;
import ticketd.v1.ParseTextRequest;
import ticketd.v1.ParseTextResponse;
import ticketd.v1.ScopedId;
import ticketd.v1.ToTextRequest;
import ticketd.v1.ToTextResponse;

/** One fake sequence's counters and ledger. */
final class FakeIssuer {
  private static final Pattern NOT_TEXT = Pattern.compile("[\\p{Cc}\\x{FFFD}]");
  private static final Comparator<NumberEntry> LEDGER_ORDER =
      Comparator.comparing(NumberEntry::getScope)
          .thenComparing(NumberEntry::getPeriod)
          .thenComparingLong(NumberEntry::getNumber);

  private final FakeShape shape;
  private final FakeTemplate template;
  private final InstantSource clock;

  /** How many numbers each scope and period has given. */
  private final Map<List<String>, Long> taken = new HashMap<>();

  /** By scope and key. */
  private final Map<List<String>, NumberEntry> entries = new HashMap<>();

  /** It has no template, so a text is the whole ID in decimal, with no period. */
  private final boolean plain;

  FakeIssuer(FakeSequence definition, InstantSource clock) {
    this.clock = clock;
    shape = new FakeShape(definition);
    plain = definition.template().isEmpty();
    template =
        plain
            ? new FakeTemplate("{n}", new FakeShape(new FakeSequence(Strategy.AUTO_INCREMENT)))
            : new FakeTemplate(definition.template(), shape);
  }

  Message answer(Message message) {
    if (message instanceof ToTextRequest request) {
      return ToTextResponse.newBuilder().addTexts(toText(request.getIds(0))).build();
    } else if (message instanceof ParseTextRequest request) {
      var response = ParseTextResponse.newBuilder();
      response
          .addResultsBuilder()
          .setParsed(template.parse(request.getTexts(0).strip(), request.getScope()));
      return response.build();
    } else if (message instanceof NextTextRequest) {
      return NextTextResponse.newBuilder().addIds(draw(1)).build();
    } else if (message instanceof NextBlocksRequest request) {
      require(!(request.getForCache() && shape.strategy == Strategy.ORDERED));
      var response = NextBlocksResponse.newBuilder();
      int count = request.getCount();
      response.addBlocksBuilder().setFirst(draw(count).getId()).setStep(1).setCount(count);
      return response.build();
    }
    require(shape.strategy == Strategy.GAPLESS);
    return answerFromLedger(message);
  }

  private Message answerFromLedger(Message message) {
    if (message instanceof AssignRequest request) {
      return AssignResponse.newBuilder().setEntry(assign(request)).build();
    } else if (message instanceof AssignBatchRequest request) {
      return assignAll(request.getRequestsList());
    } else if (message instanceof LastNumberRequest request) {
      var entry = last(request.getScope(), inPeriodOf(request.getDate()));
      return LastNumberResponse.newBuilder().setEntry(entry).build();
    } else if (message instanceof FindNumberRequest request) {
      Predicate<NumberEntry> wanted =
          request.hasKey()
              ? entry -> entry.getKey().equals(request.getKey())
              : inPeriodOf(request.getDate())
                  .and(entry -> entry.getNumber() == request.getNumber());
      return FindNumberResponse.newBuilder().setEntry(last(request.getScope(), wanted)).build();
    }
    var request = (ListNumbersRequest) message;
    var listed =
        entries.values().stream()
            .filter(entry -> !request.hasScope() || entry.getScope().equals(request.getScope()))
            .filter(inPeriodOf(request.getDate()).or(entry -> !request.hasDate()))
            .sorted(LEDGER_ORDER);
    return ListNumbersResponse.newBuilder().addAllEntries(listed.toList()).build();
  }

  private IdText draw(int count) {
    require(shape.strategy != Strategy.GAPLESS);
    var day = dayOf("");
    long number = take(count, "", day);
    long id = shape.idOf(number, day);
    return IdText.newBuilder()
        .setId(id)
        .setText(template.format(plain ? id : number, "", day))
        .build();
  }

  /** Returns the first of so many numbers. */
  private long take(long count, String scope, LocalDate day) {
    var place = List.of(scope, shape.periodOf(day));
    long before = taken.getOrDefault(place, 0L);
    if (count > shape.max - shape.start + 1 - before) {
      throw new TicketdException(
          Reason.SEQUENCE_EXHAUSTED,
          Status.Code.OUT_OF_RANGE,
          "the sequence has too few numbers left");
    }
    taken.put(place, before + count);
    return shape.start + before;
  }

  private String toText(ScopedId id) {
    if (plain && id.getId() > 0) {
      return Long.toString(id.getId());
    }
    boolean holdsDate = shape.periodSize > 0;
    long number = holdsDate ? id.getId() % shape.periodSize : id.getId();
    if (number < shape.start || number > shape.max) {
      throw TicketdException.invalid(Reason.INVALID_ID, "the sequence has no number " + number);
    }
    var date = holdsDate ? shape.dateIn(id.getId()) : id.hasDate() ? id.getDate() : id.getPeriod();
    if ((date.isEmpty() && shape.isDated()) || (!id.hasDate() && template.has("\\{doc_"))) {
      throw TicketdException.invalid("the text needs the number's period, or its document's date");
    }
    return template.format(number, id.getScope(), dayOf(date));
  }

  private Message assignAll(List<AssignRequest> requests) {
    var response = AssignBatchResponse.newBuilder();
    for (var request : requests) {
      var result = response.addResultsBuilder();
      try {
        result.setEntry(assign(request));
      } catch (TicketdException error) {
        result
            .getErrorBuilder()
            .setCode(error.code().value())
            .setReason(error.reason())
            .setMessage(error.getMessage());
      }
    }
    return response.build();
  }

  private NumberEntry assign(AssignRequest request) {
    var key = request.getKey();
    var scope = request.getScope();
    if (key.isEmpty()
        || key.getBytes(UTF_8).length > 255
        || scope.getBytes(UTF_8).length > 128
        || NOT_TEXT.matcher(key + scope).find()) {
      throw TicketdException.invalid(
          "a key has 1 to 255 bytes, and a scope up to 128, with no control characters");
    }
    if (!template.fitsReference(scope)) {
      throw TicketdException.invalid("the scope \"" + scope + "\" does not fit in an RF reference");
    }
    var day = dayOf(request.getDate());
    var entry = entries.computeIfAbsent(List.of(scope, key), absent -> newEntry(key, scope, day));
    if (request.hasDate() && !entry.getPeriod().equals(shape.periodOf(day))) {
      throw new TicketdException(
          Reason.KEY_REUSED,
          Status.Code.ALREADY_EXISTS,
          "key \"" + key + "\" has a number in another period");
    }
    return entry;
  }

  private NumberEntry newEntry(String key, String scope, LocalDate day) {
    long number = take(1, scope, day);
    var entry =
        NumberEntry.newBuilder()
            .setKind(EntryKind.ENTRY_KIND_ASSIGNED)
            .setNumber(number)
            .setText(template.format(number, scope, day))
            .setKey(key)
            .setScope(scope)
            .setPeriod(shape.periodOf(day))
            .setDate(day.toString());
    var now = clock.instant();
    entry.getAssignedAtBuilder().setSeconds(now.getEpochSecond()).setNanos(now.getNano());
    return entry.build();
  }

  private NumberEntry last(String scope, Predicate<NumberEntry> wanted) {
    return entries.values().stream()
        .filter(wanted.and(entry -> entry.getScope().equals(scope)))
        .max(LEDGER_ORDER)
        .orElseThrow(
            () ->
                new TicketdException(
                    Reason.UNKNOWN_NUMBER, Status.Code.NOT_FOUND, "the ledger has no such entry"));
  }

  private Predicate<NumberEntry> inPeriodOf(String date) {
    var period = shape.periodOf(dayOf(date));
    return entry -> entry.getPeriod().equals(period);
  }

  private LocalDate dayOf(String date) {
    return shape.dayOf(date, clock.instant());
  }

  private static void require(boolean allowed) {
    if (!allowed) {
      var message = "the call does not apply to the sequence's strategy";
      throw new TicketdException(Reason.WRONG_STRATEGY, Status.Code.FAILED_PRECONDITION, message);
    }
  }
}
