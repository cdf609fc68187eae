package ticketd;

import static ticketd.FakeShape.refuseIf;

import java.math.BigInteger;
import java.time.LocalDate;
import java.time.MonthDay;
import java.time.format.DateTimeFormatter;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import ticketd.FakeSequence.Strategy;

/** Writes and reads a fake sequence's texts, and refuses the templates that a server refuses. */
final class FakeTemplate {
  private static final String DECIMAL = "0123456789";
  private static final Map<String, String> ALPHABETS =
      Map.of(
          "n", DECIMAL,
          "base32", DECIMAL + "ABCDEFGHJKMNPQRSTVWXYZ",
          "base62", DECIMAL + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
  private static final String NUMBER = "\\{(n|base32|base62)(?::([1-9]|[12]\\d|3[0-2]))?}";
  private static final Pattern DATE = Pattern.compile("\\{(doc_)?(yyyy|yy|mm|dd)(_end)?}");
  private static final Pattern TOKEN =
      Pattern.compile(
          NUMBER + "|\\{((doc_)?(yyyy|yy|mm|dd)|(yyyy|yy)_end|scope|check|luhn|gs1|rf)}|[^{}]+");
  private static final LocalDate ANY_DAY = LocalDate.of(2026, 1, 1);

  private final FakeShape shape;
  private final String template;

  /** Each is in braces, or is the text between two such. */
  private final List<String> tokens;

  private final String numberToken;
  private final String alphabet;
  private final int width;

  FakeTemplate(String template, FakeShape shape) {
    this.template = template;
    this.shape = shape;
    tokens = TOKEN.matcher(template).results().map(MatchResult::group).toList();
    var numbers = Pattern.compile(NUMBER).matcher(template).results().toList();
    refuseIf(
        numbers.size() != 1 || !String.join("", tokens).equals(template.strip()),
        "a fake's template has one number, no secret, no unknown token and no space at an end; got "
            + template);
    var number = numbers.get(0);
    numberToken = number.group();
    alphabet = ALPHABETS.get(number.group(1));
    width = number.group(2) == null ? 1 : Integer.parseInt(number.group(2));
    checkRules();
  }

  private void checkRules() {
    refuseIf(
        has("(\\{(scope|check|luhn|gs1|rf)}).*\\1"),
        "the template has a scope or a check digit twice");
    refuseIf(
        shape.strategy != Strategy.GAPLESS && has("\\{(scope|doc_)"),
        "only a gapless sequence has a scope or a document's date");
    refuseIf(
        !shape.isDated() && has("\\{(yy|mm|dd)"),
        "the template shows a period, and the sequence is not dated");
    refuseIf(
        shape.dated.equals("year")
            ? has("\\{(mm|dd)")
            : shape.dated.equals("month") && has("\\{dd"),
        "{mm} or {dd} would never change. Write {doc_mm} or {doc_dd}");
    refuseIf(
        has("\\{(luhn|gs1)") && has("\\{base|\\{(luhn|gs1).*\\{n"),
        "{luhn} and {gs1} come after {n}");
    boolean varies = digitsOf(shape.start).length() < digitsOf(shape.max).length();
    refuseIf(
        has("\\{rf")
            && (has(".\\{rf|\\{base62") || !fitsReference("") || (varies && has("\\{scope"))),
        "{rf} comes first, before at most 21 letters and digits. Give a max that fits the width");
    var digits = "(\\{[^}]*}|" + digitClass() + ")*";
    refuseIf(
        varies && has("\\{scope}" + digits + NUMBER + "|" + NUMBER + digits + "\\{scope}"),
        "{scope} and the number both vary in width. Put a sign between them");
    refuseIf(
        shape.isDated() && !showsPeriod(),
        "two periods would have the same texts. Add {yyyy}, {mm} or {dd}");
  }

  boolean has(String pattern) {
    return Pattern.compile(pattern).matcher(template).find();
  }

  boolean fitsReference(String scope) {
    return !tokens.contains("{rf}")
        || ((!tokens.contains("{scope}") || scope.matches("\\p{Alnum}*"))
            && format(shape.max, scope, ANY_DAY)
                .replaceAll("[ ./-]", "")
                .matches("\\p{Alnum}{5,25}"));
  }

  String format(long number, String scope, LocalDate day) {
    var text = "";
    for (var token : tokens) {
      text += partOf(token, text, number, scope, day);
    }
    return tokens.contains("{rf}") ? rf(text) + text : text;
  }

  /** Finds the number, the scope and the year, and then a day that gives this text. */
  ticketd.v1.ScopedId parse(String text, String givenScope) {
    var pattern =
        tokens.stream()
            .map(token -> "(" + patternOf(token, givenScope) + ")")
            .collect(Collectors.joining());
    var match = Pattern.compile(pattern).matcher(text);
    var scope = givenScope;
    long number = 0;
    int year = 2000;
    for (int at = 0; at < tokens.size() && match.matches(); at++) {
      var token = tokens.get(at);
      var part = match.group(at + 1);
      if (token.equals(numberToken)) {
        for (char digit : tidy(part).toCharArray()) {
          number = number * alphabet.length() + alphabet.indexOf(digit);
        }
      } else if (token.equals("{scope}")) {
        scope = part;
      } else if (token.matches("\\{.*yy.*") && tidy(part).matches("\\d+")) {
        year = 2000 + Integer.parseInt(tidy(part)) % 100;
      }
    }
    for (var day : daysAround(year)) {
      if (number >= shape.start
          && number <= shape.max
          && tidy(format(number, scope, day)).equals(tidy(text))) {
        return ticketd.v1.ScopedId.newBuilder()
            .setId(shape.idOf(number, day))
            .setScope(scope)
            .setPeriod(shape.periodOf(day))
            .build();
      }
    }
    throw TicketdException.invalid(
        Reason.INVALID_ID, "\"" + text + "\" is no text of the template " + template);
  }

  private String partOf(String token, String before, long number, String scope, LocalDate day) {
    return switch (token) {
      case "{scope}" -> scope;
      case "{check}" -> luhn(digitsOf(number), alphabet);
      case "{luhn}" -> luhn(before.replaceAll("\\D", ""), DECIMAL);
      case "{gs1}" -> gs1(before.replaceAll("\\D", ""));
      case "{rf}" -> "";
      default -> token.equals(numberToken) ? digitsOf(number) : dateOrLiteral(token, day);
    };
  }

  private String patternOf(String token, String scope) {
    if (token.equals(numberToken)) {
      return digitClass()
          + "{"
          + digitsOf(shape.start).length()
          + ","
          + digitsOf(shape.max).length()
          + "}";
    }
    return switch (token) {
      case "{scope}" -> scope.isEmpty() ? ".*" : Pattern.quote(scope);
      case "{check}", "{luhn}", "{gs1}" -> ".";
      case "{rf}" -> "....";
      default ->
          token.startsWith("{")
              ? ".".repeat(dateOrLiteral(token, ANY_DAY).length())
              : "(?iu)" + Pattern.quote(token);
    };
  }

  private boolean showsPeriod() {
    var periods = new HashMap<String, String>();
    return daysAround(2026).stream()
        .allMatch(
            day ->
                shape
                    .periodOf(day)
                    .equals(
                        periods.computeIfAbsent(
                            format(shape.start, "", day), absent -> shape.periodOf(day))));
  }

  private String dateOrLiteral(String token, LocalDate day) {
    var match = DATE.matcher(token);
    if (!match.matches()) {
      return token;
    }
    var shown = match.group(1) == null ? shape.firstDayOf(day) : day;
    if (match.group(3) != null && !shape.yearStarts.equals(MonthDay.of(1, 1))) {
      shown = shown.plusYears(1);
    }
    return shown.format(DateTimeFormatter.ofPattern(match.group(2).replace('m', 'M'), Locale.ROOT));
  }

  private String digitsOf(long number) {
    var digits = "";
    for (; number > 0 || digits.length() < width; number /= alphabet.length()) {
      digits = alphabet.charAt((int) (number % alphabet.length())) + digits;
    }
    return digits;
  }

  private String digitClass() {
    return "(?i:[" + alphabet + "OIL])";
  }

  /** Forgives what a server forgives. */
  private String tidy(String text) {
    return alphabet.length() == 62
        ? text
        : text.toUpperCase(Locale.ROOT).replace('O', '0').replace('I', '1').replace('L', '1');
  }

  /** The days of a year, and of the years beside it. */
  private static List<LocalDate> daysAround(int year) {
    return LocalDate.of(year - 1, 1, 1).datesUntil(LocalDate.of(year + 2, 1, 1)).toList();
  }

  private static String luhn(String digits, String alphabet) {
    int radix = alphabet.length();
    int sum = 0;
    for (int at = 0; at < digits.length(); at++) {
      int weighted = alphabet.indexOf(digits.charAt(at)) * (1 + (digits.length() - at) % 2);
      sum += weighted / radix + weighted % radix;
    }
    return "" + alphabet.charAt(Math.floorMod(-sum, radix));
  }

  private static String gs1(String digits) {
    int sum = 0;
    for (int at = 0; at < digits.length(); at++) {
      sum += (digits.charAt(at) - '0') * (1 + (digits.length() - at) % 2 * 2);
    }
    return "" + Math.floorMod(-sum, 10);
  }

  /** ISO 7064's MOD 97-10, in which A to Z stand for 10 to 35. */
  private static String rf(String reference) {
    var decimal =
        (reference + "RF00")
            .replaceAll("\\P{Alnum}", "")
            .chars()
            .mapToObj(one -> "" + Character.digit(one, 36))
            .collect(Collectors.joining());
    int check = 98 - new BigInteger(decimal).mod(BigInteger.valueOf(97)).intValue();
    return (check < 10 ? "RF0" : "RF") + check;
  }
}
