package ticketd;

import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * A sequence of {@link TicketdClient#fake}. Each method gives a copy with one more option of {@code
 * ticketd sequence create}.
 *
 * @param strategy all of them count in steps of 1
 * @param template may have every token but the secrets, or be empty
 * @param options what those methods have set
 */
public record FakeSequence(Strategy strategy, String template, Map<String, String> options) {
  /** The strategies of ticketd. */
  public enum Strategy {
    AUTO_INCREMENT,
    SNOWFLAKE,
    ORDERED,
    GAPLESS
  }

  /** None may be null. */
  public FakeSequence {
    Objects.requireNonNull(strategy);
    Objects.requireNonNull(template);
    options = Map.copyOf(options);
  }

  /** One with the default options. */
  public FakeSequence(Strategy strategy, String template) {
    this(strategy, template, Map.of());
  }

  /** One whose texts are in decimal. */
  public FakeSequence(Strategy strategy) {
    this(strategy, "");
  }

  /** The first number. */
  public FakeSequence start(long start) {
    return with("start", start);
  }

  /** The highest number. */
  public FakeSequence max(long max) {
    return with("max", max);
  }

  /** Numbers start again each "day", "month" or "year". */
  public FakeSequence dated(String period) {
    return with("dated", period);
  }

  /** Such as "Asia/Seoul". */
  public FakeSequence zone(String zone) {
    return with("zone", zone);
  }

  /** Such as "04-01". */
  public FakeSequence yearStarts(String day) {
    return with("yearStarts", day);
  }

  /** Such as "04:00". */
  public FakeSequence dayStarts(String time) {
    return with("dayStarts", time);
  }

  /** The width of a dated ordered sequence's counter. */
  public FakeSequence digits(int digits) {
    return with("digits", digits);
  }

  private FakeSequence with(String name, Object value) {
    var all = new HashMap<>(options);
    all.put(name, value.toString());
    return new FakeSequence(strategy, template, all);
  }
}
