package ticketd;

import com.google.protobuf.Message;
import io.grpc.Status;
import java.util.ArrayList;
import java.util.List;
import ticketd.v1.AssignBatchRequest;
import ticketd.v1.AssignBatchResponse;
import ticketd.v1.AssignRequest;
import ticketd.v1.ItemError;

/** Numbers a list of documents, in as many requests as that takes. */
final class Batch {
  static final int MAX_ITEMS = 1000;

  /** It leaves room for the items' tags in the 64 KiB that a server of 0.3.0 takes. */
  private static final int MAX_BYTES = 60 << 10;

  /** It lets nodes recover, or a quota fill for many documents: a server names the wait for one. */
  private static final long PAUSE_MS = 250;

  /** A document that has no result yet, and its place in the list. */
  private record Item(AssignRequest request, int at) {}

  private final Numbers numbers;
  private final Result[] results;
  private final List<Item> items = new ArrayList<>();

  Batch(Numbers numbers, List<Document> documents) {
    this.numbers = numbers;
    results = new Result[documents.size()];
    int at = 0;
    for (var document : documents) {
      try {
        items.add(new Item(numbers.requestOf(document), at));
      } catch (TicketdException error) {
        results[at] = new Result(null, error);
      }
      at++;
    }
  }

  List<Result> run() {
    try {
      for (int from = 0; from < items.size(); ) {
        var open = thatFit(items.subList(from, items.size()));
        from += open.size();
        while (!open.isEmpty()) {
          open = send(open);
        }
      }
    } catch (TicketdException error) {
      for (var item : items) {
        if (results[item.at] == null) {
          results[item.at] = new Result(null, error);
        }
      }
    }
    return List.of(results);
  }

  /**
   * Makes a failure of a batch's answer that settles no document, so that another server is asked.
   * Any other answer leaves fewer open, or is from a quota, and gives null.
   */
  static TicketdException refusalOfAll(Message response) {
    TicketdException refusal = null;
    if (response instanceof AssignBatchResponse batch) {
      for (var result : batch.getResultsList()) {
        var error = result.getError();
        if (Refusals.mayServeElsewhere(error.getCode(), error.getReason())) {
          refusal = refusal == null ? errorOf(error) : refusal;
        } else if (!error.getReason().equals(Reason.QUOTA_EXCEEDED)) {
          return null;
        }
      }
    }
    return refusal;
  }

  private static List<Item> thatFit(List<Item> items) {
    int count = 0;
    for (int bytes = 0; count < Math.min(MAX_ITEMS, items.size()); count++) {
      bytes += items.get(count).request.getSerializedSize();
      if (bytes > MAX_BYTES) {
        break;
      }
    }
    return items.subList(0, count);
  }

  /** Makes one request, and returns the items that are still open. */
  private List<Item> send(List<Item> asked) {
    var request = AssignBatchRequest.newBuilder();
    asked.forEach(item -> request.addRequests(item.request));
    var response = persist(request.build());
    if (response.getResultsCount() != asked.size()) {
      throw new TicketdException(
          Reason.INTERNAL,
          Status.Code.INTERNAL,
          "the answer does not hold the documents asked for");
    }
    var open = new ArrayList<Item>();
    long pauseMs = 0;
    for (int at = 0; at < asked.size(); at++) {
      var item = asked.get(at);
      var result = response.getResults(at);
      var error = result.getError();
      if (!result.hasError()) {
        results[item.at] = new Result(Numbers.entryOf(result.getEntry()), null);
      } else if (error.getReason().equals(Reason.QUOTA_EXCEEDED)) {
        open.add(item);
        pauseMs = Math.max(PAUSE_MS, error.getRetryAfterMs());
      } else if (Refusals.mayServeElsewhere(error.getCode(), error.getReason())) {
        open.add(item);
      } else {
        results[item.at] = new Result(null, errorOf(error));
      }
    }
    if (pauseMs > 0) {
      numbers.calls().threads().sleep(pauseMs);
    }
    return open;
  }

  /**
   * Asks until the timeout while servers refuse for now, so that a slow moment ends no long job.
   */
  private AssignBatchResponse persist(AssignBatchRequest request) {
    var calls = numbers.calls();
    long deadlineMs = calls.deadlineMs();
    while (true) {
      try {
        return calls.assignBatch(request, deadlineMs);
      } catch (TicketdException error) {
        boolean passing = Refusals.mayServeElsewhere(error.code().value(), error.reason());
        if (!passing || error.is(Reason.NO_SERVER) || deadlineMs - Clock.nowMs() < 2 * PAUSE_MS) {
          throw error;
        }
        calls.threads().sleep(PAUSE_MS);
      }
    }
  }

  private static TicketdException errorOf(ItemError error) {
    var code = Status.fromCodeValue(error.getCode()).getCode();
    return new TicketdException(error.getReason(), code, error.getMessage());
  }
}
