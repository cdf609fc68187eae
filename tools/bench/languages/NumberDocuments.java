import java.time.LocalDate;
import java.util.List;
import java.util.stream.IntStream;
import ticketd.Document;
import ticketd.Result;
import ticketd.TicketdClient;

/** NumberDocuments SERVER SEQUENCE COUNT SCOPE...: prints the documents a second of each scope. */
final class NumberDocuments {
  public static void main(String[] args) {
    int count = Integer.parseInt(args[2]);
    var date = LocalDate.of(2026, 3, 31);
    try (var client = TicketdClient.builder(args[0]).build()) {
      for (var scope : List.of(args).subList(3, args.length)) {
        var documents =
            IntStream.range(0, count)
                .mapToObj(at -> new Document("%036d".formatted(at), scope, date))
                .toList();
        long started = System.nanoTime();
        var entries = client.assignBatch(args[1], documents).stream().map(Result::entry).toList();
        if (entries.get(count - 1).number() != count) {
          throw new IllegalStateException("the documents are not numbered in order");
        }
        System.out.println("ticketd " + count * 1e9 / (System.nanoTime() - started));
      }
    }
  }
}
