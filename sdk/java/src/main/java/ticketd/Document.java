package ticketd;

import java.time.LocalDate;

/**
 * What gets a number of a gapless sequence.
 *
 * @param key the document's own identity, such as its primary key
 * @param scope whose numbers, such as a tenant's
 * @param date picks the period; null is now
 */
public record Document(String key, String scope, LocalDate date) {
  /** One of today. */
  public Document(String key, String scope) {
    this(key, scope, null);
  }

  /** One of today, in the empty scope. */
  public Document(String key) {
    this(key, "");
  }
}
