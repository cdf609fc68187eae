package ticketd;

import java.util.Objects;

/**
 * A sequence of {@link TicketdClient#fake}. It counts from 1, and ignores dates.
 *
 * @param strategy only decides which calls are refused
 * @param template text around one {@code {n}} or {@code {n:6}}. For other tokens, use {@code
 *     ticketd dev --in-memory}.
 */
public record FakeSequence(Strategy strategy, String template) {
  /** The strategies of ticketd. */
  public enum Strategy {
    AUTO_INCREMENT,
    SNOWFLAKE,
    ORDERED,
    GAPLESS
  }

  /** Neither may be null. */
  public FakeSequence {
    Objects.requireNonNull(strategy);
    Objects.requireNonNull(template);
  }

  /** One whose texts are in decimal. */
  public FakeSequence(Strategy strategy) {
    this(strategy, "{n}");
  }
}
