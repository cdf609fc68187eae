package ticketd;

import java.util.Optional;

/** A document's entry, or the reason that it has none. */
public final class Result {
  private final Entry entry;
  private final TicketdException error;

  Result(Entry entry, TicketdException error) {
    this.entry = entry;
    this.error = error;
  }

  /** The entry. If there is none, it throws the document's {@link TicketdException}. */
  public Entry entry() {
    if (error != null) {
      throw error.here();
    }
    return entry;
  }

  /** Why the document has no entry, if it has none. */
  public Optional<TicketdException> error() {
    return Optional.ofNullable(error);
  }

  @Override
  public String toString() {
    return String.valueOf(error == null ? entry : error);
  }
}
