package ticketd;

import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.MonthDay;
import java.time.ZoneId;
import java.util.Map;
import ticketd.FakeSequence.Strategy;

/** A fake sequence's range and calendar. A period is its first day, or "" if it is not dated. */
final class FakeShape {
  private static final Map<String, Integer> DATE_DIGITS = Map.of("year", 4, "month", 6, "day", 8);

  final Strategy strategy;
  final String dated;
  final long start;
  final long max;
  final MonthDay yearStarts;

  /** If it is dated and ordered, an ID is its date times this, plus its number. Otherwise 0. */
  final long periodSize;

  private final ZoneId zone;
  private final LocalTime dayStarts;

  FakeShape(FakeSequence definition) {
    var options = definition.options();
    strategy = definition.strategy();
    dated = options.getOrDefault("dated", "");
    int digits = Integer.parseInt(options.getOrDefault("digits", "6"));
    periodSize = isDated() && strategy == Strategy.ORDERED ? (long) Math.pow(10, digits) : 0;
    start = periodSize > 0 ? 1 : Long.parseLong(options.getOrDefault("start", "1"));
    max =
        periodSize > 0
            ? periodSize - 1
            : Long.parseLong(options.getOrDefault("max", "" + Long.MAX_VALUE));
    refuseIf(
        start < 1 || start > max || digits > 11, "start is from 1 to max, and digits from 1 to 11");
    refuseIf(
        isDated()
            && !(DATE_DIGITS.containsKey(dated)
                && (periodSize > 0 || strategy == Strategy.GAPLESS)),
        "dated is day, month or year, and needs an ordered or gapless sequence");
    refuseIf(
        options.containsKey("yearStarts") && !dated.equals("year"),
        "yearStarts needs dated(\"year\")");
    try {
      zone = ZoneId.of(options.getOrDefault("zone", "UTC"));
      yearStarts = MonthDay.parse("--" + options.getOrDefault("yearStarts", "01-01"));
      dayStarts = LocalTime.parse(options.getOrDefault("dayStarts", "00:00"));
    } catch (DateTimeException error) {
      throw TicketdException.invalid(
          Reason.INVALID_DEFINITION, "zone, yearStarts or dayStarts: " + error.getMessage());
    }
  }

  static void refuseIf(boolean wrong, String why) {
    if (wrong) {
      throw TicketdException.invalid(Reason.INVALID_DEFINITION, why);
    }
  }

  boolean isDated() {
    return !dated.isEmpty();
  }

  /** Checks a date. With none, it is the day of {@code now}. */
  LocalDate dayOf(String date, Instant now) {
    var local = now.atZone(zone).toLocalDateTime().minusSeconds(dayStarts.toSecondOfDay());
    var day = Numbers.dateOf(date).orElse(local.toLocalDate());
    if (firstDayOf(day).getYear() / 100 != 20) {
      throw TicketdException.invalid("a date is a day from 2000 to 2099; got " + day);
    }
    return day;
  }

  LocalDate firstDayOf(LocalDate day) {
    return switch (dated) {
      case "month" -> day.withDayOfMonth(1);
      case "year" ->
          yearStarts.atYear(day.getYear() - (MonthDay.from(day).isBefore(yearStarts) ? 1 : 0));
      default -> day;
    };
  }

  String periodOf(LocalDate day) {
    return isDated() ? firstDayOf(day).toString() : "";
  }

  long idOf(long number, LocalDate day) {
    var prefix = day.toString().replace("-", "").substring(0, DATE_DIGITS.getOrDefault(dated, 1));
    return Long.parseLong(prefix) * periodSize + number;
  }

  /** The first day of the period that a dated ordered ID is of. */
  String dateIn(long id) {
    var date = (id / periodSize + "0101").replaceFirst("(\\d{4})(\\d\\d)(\\d\\d).*", "$1-$2-$3");
    try {
      return LocalDate.parse(date).toString();
    } catch (DateTimeException error) {
      throw TicketdException.invalid(Reason.INVALID_ID, id + " does not start with a date");
    }
  }
}
