package ticketd;

import java.time.Instant;
import java.time.LocalDate;
import java.util.Optional;

/**
 * A line of a gapless sequence's ledger: a key's number, or a run of numbers with no key.
 *
 * @param number the key's, or the last of the run
 * @param period its first day, if the sequence is dated
 * @param assignedAt null for lost numbers
 * @param date the document's, if the ledger stored one
 * @param firstNumber the first of the run, or else the same as {@code number}
 * @param caller the name of the caller that asked first
 * @param imported the number was given elsewhere, and {@code ticketd number import} recorded it
 */
public record Entry(
    long number,
    String text,
    Optional<LocalDate> period,
    Instant assignedAt,
    String key,
    String scope,
    Optional<LocalDate> date,
    Kind kind,
    long firstNumber,
    String caller,
    boolean imported) {
  /** What an entry stands for. */
  public enum Kind {
    /** A key's number. */
    ASSIGNED,
    /** A run of numbers that {@code ticketd number advance} went past. */
    ADVANCED,
    /** A run whose entries were lost with a majority of the nodes. */
    LOST
  }

  /** An assigned number with an empty key and scope, as for a test. */
  public Entry(long number, String text, Optional<LocalDate> period, Instant assignedAt) {
    this(
        number,
        text,
        period,
        assignedAt,
        "",
        "",
        Optional.empty(),
        Kind.ASSIGNED,
        number,
        "",
        false);
  }
}
