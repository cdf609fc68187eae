package ticketd

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	pb "ticketd/sdk/go/ticketdv1"
)

const (
	decimal     = "0123456789"
	letters     = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	numberToken = `\{(n|base32|base62)(?::([1-9]|[12]\d|3[0-2]))?\}`
)

var (
	alphabets = map[string]string{"n": decimal, "base32": decimal + "ABCDEFGHJKMNPQRSTVWXYZ", "base62": decimal + strings.ToLower(letters) + letters}
	// dateSpans say which part of a day's text each token is.
	dateSpans = map[string][2]int{"yyyy": {0, 4}, "yy": {2, 4}, "mm": {5, 7}, "dd": {8, 10}}

	numberPattern    = regexp.MustCompile(numberToken)
	datePattern      = regexp.MustCompile(`\{(doc_)?(yyyy|yy|mm|dd)(_end)?\}`)
	tokenPattern     = regexp.MustCompile(numberToken + `|\{((doc_)?(yyyy|yy|mm|dd)|(yyyy|yy)_end|scope|check|luhn|gs1|rf)\}|[^{}]+`)
	referencePattern = regexp.MustCompile(`^RF\d\d[ ./-]*([0-9A-Za-z][ ./-]*){1,21}$`)
	notDigit         = regexp.MustCompile(`\D`)
	lookAlikes       = strings.NewReplacer("O", "0", "I", "1", "L", "1")
)

type fakeTemplate struct {
	tokens           []string // Each is in braces, or is the text between two such.
	number, alphabet string
	width            int
}

func (s *fakeSequence) has(pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(s.Template)
}

// readTemplate says why a server would refuse it, if one would.
func (s *fakeSequence) readTemplate() (fault string) {
	template := cmp.Or(s.Template, "{n}")
	s.tokens = tokenPattern.FindAllString(template, -1)
	numbers := numberPattern.FindAllStringSubmatch(template, -1)
	if len(numbers) != 1 || strings.Join(s.tokens, "") != strings.TrimSpace(template) {
		return "a fake's template has one number, no secret, no unknown token and no space at an end"
	}
	s.number, s.alphabet = numbers[0][0], alphabets[numbers[0][1]]
	s.width, _ = strconv.Atoi(numbers[0][2])
	varies := len(s.digitsOf(s.Start)) < len(s.digitsOf(s.Max))
	digits := `(\{[^}]*\}|` + s.digitClass() + `)*`
	switch {
	case slices.ContainsFunc([]string{"{scope}", "{check}", "{luhn}", "{gs1}", "{rf}"}, func(token string) bool { return strings.Count(template, token) > 1 }):
		return "the template has a scope or a check digit twice"
	case s.Strategy != "gapless" && s.has(`\{(scope|doc_)`):
		return "only a gapless sequence has a scope or a document's date"
	case s.Dated == "" && s.has(`\{(yy|mm|dd)`):
		return "the template shows a period, and the sequence is not dated"
	case s.Dated == "year" && s.has(`\{(mm|dd)`), s.Dated == "month" && s.has(`\{dd`):
		return "{mm} or {dd} would never change. Write {doc_mm} or {doc_dd}"
	case s.has(`\{(luhn|gs1)`) && s.has(`\{base|\{(luhn|gs1).*\{n`):
		return "{luhn} and {gs1} come after {n}"
	case s.has(`\{rf`) && (s.has(`.\{rf|\{base62`) || !s.fitsReference("") || varies && s.has(`\{scope`)):
		return "{rf} comes first, before at most 21 letters and digits. Give a Max that fits the number's width"
	case varies && s.has(`\{scope\}`+digits+numberToken+`|`+numberToken+digits+`\{scope\}`):
		return "{scope} and the number both vary in width. Put a sign between them"
	case s.Template != "" && s.Dated != "" && !s.showsPeriod():
		return "two periods would have the same texts. Add {yyyy}, {mm} or {dd}"
	}
	return ""
}

func (s *fakeSequence) showsPeriod() bool {
	periods := map[string]string{}
	for day := range daysAround(2026) {
		text, period := s.format(s.Start, "", day), s.periodOf(day)
		if cmp.Or(periods[text], period) != period {
			return false
		}
		periods[text] = period
	}
	return true
}

func (s *fakeSequence) fitsReference(scope string) bool {
	if s.tokens[0] != "{rf}" {
		return true
	}
	grouped := slices.Contains(s.tokens, "{scope}") && strings.ContainsAny(scope, " ./-")
	return !grouped && referencePattern.MatchString(s.format(s.Max, scope, "2026-01-01"))
}

func (s *fakeSequence) format(number int64, scope, day string) (text string) {
	for _, token := range s.tokens {
		switch token {
		case s.number:
			text += s.digitsOf(number)
		case "{scope}":
			text += scope
		case "{check}":
			text += luhn(s.digitsOf(number), s.alphabet)
		case "{luhn}":
			text += luhn(notDigit.ReplaceAllString(text, ""), decimal)
		case "{gs1}":
			text += gs1(notDigit.ReplaceAllString(text, ""))
		case "{rf}":
		default:
			text += cmp.Or(s.datePart(token, day), token)
		}
	}
	if s.tokens[0] == "{rf}" {
		return rf(text) + text
	}
	return text
}

// datePart is "" for a token that is no date.
func (s *fakeSequence) datePart(token, day string) string {
	match := datePattern.FindStringSubmatch(token)
	if match == nil {
		return ""
	}
	if match[1] == "" {
		day = s.periodOf(day)
	}
	if match[3] != "" && s.YearStarts != "01-01" {
		year, _ := strconv.Atoi(day[:4])
		day = strconv.Itoa(year + 1)
	}
	return day[dateSpans[match[2]][0]:dateSpans[match[2]][1]]
}

func (s *fakeSequence) digitsOf(number int64) (digits string) {
	for radix := int64(len(s.alphabet)); number > 0 || len(digits) < s.width; number /= radix {
		digits = string(s.alphabet[number%radix]) + digits
	}
	return digits
}

func (s *fakeSequence) digitClass() string { return "(?i:[" + s.alphabet + "OIL])" }

// tidy forgives what a server forgives.
func (s *fakeSequence) tidy(text string) string {
	if len(s.alphabet) == 62 {
		return text
	}
	return lookAlikes.Replace(strings.ToUpper(text))
}

// parse finds the number, the scope and the year, and then a day that gives this text.
func (s *fakeSequence) parse(text, scope string) (*pb.ScopedId, *Error) {
	text, pattern := strings.TrimSpace(text), ""
	for _, token := range s.tokens {
		switch token {
		case s.number:
			pattern += fmt.Sprintf("(%s{%d,%d})", s.digitClass(), len(s.digitsOf(s.Start)), len(s.digitsOf(s.Max)))
		case "{scope}":
			pattern += "(" + cmp.Or(regexp.QuoteMeta(scope), ".*") + ")"
		case "{check}", "{luhn}", "{gs1}":
			pattern += "(.)"
		case "{rf}":
			pattern += "(....)"
		default:
			pattern += "(" + cmp.Or(strings.Repeat(".", len(s.datePart(token, "2026-01-01"))), "(?i)"+regexp.QuoteMeta(token)) + ")"
		}
	}
	number, year := int64(0), 2000
	for at, part := range regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(text) {
		switch {
		case at == 0:
		case s.tokens[at-1] == s.number:
			for _, digit := range s.tidy(part) {
				number = number*int64(len(s.alphabet)) + int64(strings.IndexRune(s.alphabet, digit))
			}
		case s.tokens[at-1] == "{scope}":
			scope = part
		case datePattern.MatchString(s.tokens[at-1]) && strings.Contains(s.tokens[at-1], "yy"):
			year, _ = strconv.Atoi("20" + s.tidy(part[len(part)-2:]))
		}
	}
	for day := range daysAround(max(2000, year)) {
		if number >= s.Start && number <= s.Max && s.tidy(s.format(number, scope, day)) == s.tidy(text) {
			return &pb.ScopedId{Id: s.idOf(number, day), Scope: &scope, Period: optional(s.periodOf(day))}, nil
		}
	}
	return nil, newError(ReasonInvalidID, codes.InvalidArgument, "%q is no text of the template %s", text, strings.Join(s.tokens, ""))
}

// daysAround yields the days of a year, and of the years beside it.
func daysAround(year int) iter.Seq[string] {
	return func(yield func(string) bool) {
		day := time.Date(year-1, 1, 1, 0, 0, 0, 0, time.UTC)
		for day.Year() <= year+1 && yield(day.Format(time.DateOnly)) {
			day = day.AddDate(0, 0, 1)
		}
	}
}

func luhn(digits, alphabet string) string {
	sum, radix := 0, len(alphabet)
	for at, digit := range digits {
		weighted := strings.IndexRune(alphabet, digit) * (1 + (len(digits)-at)%2)
		sum += weighted/radix + weighted%radix
	}
	return string(alphabet[(radix-sum%radix)%radix])
}

func gs1(digits string) string {
	sum := 0
	for at, digit := range digits {
		sum += int(digit-'0') * (1 + (len(digits)-at)%2*2)
	}
	return strconv.Itoa((10 - sum%10) % 10)
}

// rf is ISO 7064's MOD 97-10, in which A to Z stand for 10 to 35.
func rf(reference string) string {
	rest := 0
	for _, char := range strings.ToUpper(reference) + "RF00" {
		if value := strings.IndexRune(decimal+letters, char); value >= 10 {
			rest = (rest*100 + value) % 97
		} else if value >= 0 {
			rest = (rest*10 + value) % 97
		}
	}
	return fmt.Sprintf("RF%02d", 98-rest)
}
