package ticketd

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "ticketd/sdk/go/ticketdv1"
)

var notText = regexp.MustCompile(`[\p{Cc}\x{FFFD}]`)

// fakeSequence has days and periods as text, such as "2026-04-01". One that is not dated has the
// period "".
type fakeSequence struct {
	FakeSequence
	fakeTemplate
	zone       *time.Location
	periodSize int64                        // If it is dated and ordered, an ID is its date times this, plus its number.
	taken      map[Place]int64              // How many numbers each scope and period has given.
	entries    map[Document]*pb.NumberEntry // By key and scope.
}

func newFakeSequence(o FakeSequence) (s *fakeSequence, fault string) {
	o.Start, o.Max = cmp.Or(o.Start, 1), cmp.Or(o.Max, math.MaxInt64)
	o.YearStarts, o.DayStarts, o.Digits = cmp.Or(o.YearStarts, "01-01"), cmp.Or(o.DayStarts, "00:00"), cmp.Or(o.Digits, 6)
	zone, badZone := time.LoadLocation(o.Zone)
	_, badStart := time.Parse("2006 01-02 15:04", "2001 "+o.YearStarts+" "+o.DayStarts)
	switch {
	case !slices.Contains([]string{"", "auto-increment", "snowflake", "ordered", "gapless"}, o.Strategy):
		return nil, "Strategy is auto-increment, snowflake, ordered or gapless"
	case !slices.Contains([]string{"", "day", "month", "year"}, o.Dated), o.Dated != "" && o.Strategy != "ordered" && o.Strategy != "gapless":
		return nil, "Dated is day, month or year, and needs an ordered or gapless sequence"
	case o.Start < 1 || o.Start > o.Max || o.Digits < 1 || o.Digits > 11:
		return nil, "Start is from 1 to Max, and Digits from 1 to 11"
	case badZone != nil || badStart != nil || len(o.DayStarts) != 5 || o.YearStarts != "01-01" && o.Dated != "year":
		return nil, "Zone is such as Asia/Seoul, DayStarts such as 04:00, and YearStarts such as 04-01 in a sequence dated by year"
	}
	s = &fakeSequence{FakeSequence: o, zone: zone, taken: map[Place]int64{}, entries: map[Document]*pb.NumberEntry{}}
	if o.Dated != "" && o.Strategy == "ordered" {
		s.periodSize = int64(math.Pow10(o.Digits))
		s.Start, s.Max = 1, s.periodSize-1
	}
	return s, s.readTemplate()
}

// dayOf checks a date. No date is today.
func (s *fakeSequence) dayOf(date string) (string, *Error) {
	if date == "" {
		now := time.Now().In(s.zone)
		day := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
		if now.Format("15:04") < s.DayStarts {
			day = day.AddDate(0, 0, -1)
		}
		date = day.Format(time.DateOnly)
	}
	if _, err := time.Parse(time.DateOnly, date); err != nil || cmp.Or(s.periodOf(date), date)[:2] != "20" {
		return "", invalid("a date is a day from 2000 to 2099, such as 2026-03-31; got %q", date)
	}
	return date, nil
}

func (s *fakeSequence) periodOf(day string) string {
	switch s.Dated {
	case "day":
		return day
	case "month":
		return day[:8] + "01"
	case "year":
		year, _ := strconv.Atoi(day[:4])
		if day[5:] < s.YearStarts {
			year--
		}
		return fmt.Sprintf("%04d-%s", year, s.YearStarts)
	}
	return ""
}

func (s *fakeSequence) idOf(number int64, day string) int64 {
	digits := map[string]int{"year": 4, "month": 6, "day": 8}[s.Dated]
	prefix, _ := strconv.ParseInt(strings.ReplaceAll(day, "-", "")[:digits], 10, 64)
	return prefix*s.periodSize + number
}

// take returns the first of so many numbers.
func (s *fakeSequence) take(count int64, scope, day string) (int64, *Error) {
	place := Place{scope, s.periodOf(day)}
	if count > s.Max-s.Start+1-s.taken[place] {
		return 0, newError(ReasonSequenceExhausted, codes.OutOfRange, "the sequence has too few numbers left")
	}
	s.taken[place] += count
	return s.Start + s.taken[place] - count, nil
}

func (s *fakeSequence) draw(count int64) (first *pb.IdText, _ *Error) {
	day, err := s.dayOf("")
	if err != nil {
		return nil, err
	}
	number, err := s.take(count, "", day)
	id := s.idOf(number, day)
	if s.Template == "" {
		number = id
	}
	return &pb.IdText{Id: id, Text: s.format(number, "", day)}, err
}

// writer stands in for a sequence with no template, whose text is the whole ID and has no period.
func (s *fakeSequence) writer() *fakeSequence {
	if s.Template == "" {
		s, _ = newFakeSequence(FakeSequence{})
	}
	return s
}

func (s *fakeSequence) toText(id *pb.ScopedId) (string, *Error) {
	number, date := id.Id, cmp.Or(id.GetDate(), id.GetPeriod())
	if s.periodSize > 0 {
		digits := fmt.Sprintf("%04d0101", id.Id/s.periodSize)
		number, date = id.Id%s.periodSize, digits[:4]+"-"+digits[4:6]+"-"+digits[6:8]
	}
	if number < s.Start || number > s.Max {
		return "", newError(ReasonInvalidID, codes.InvalidArgument, "the sequence's numbers are from %d to %d; got %d", s.Start, s.Max, number)
	}
	if date == "" && s.Dated != "" || id.Date == nil && s.has(`\{doc_`) {
		return "", invalid("the text needs the number's period, or its document's date")
	}
	day, err := s.dayOf(date)
	if err != nil {
		return "", err
	}
	return s.format(number, id.GetScope(), day), nil
}

func (s *fakeSequence) ledgerCall(message proto.Message) (proto.Message, *Error) {
	switch m := message.(type) {
	case *pb.AssignRequest:
		entry, err := s.assign(m)
		return &pb.AssignResponse{Entry: entry}, err
	case *pb.AssignBatchRequest:
		response := &pb.AssignBatchResponse{}
		for _, request := range m.Requests {
			entry, err := s.assign(request)
			result := &pb.AssignResult{Result: &pb.AssignResult_Entry{Entry: entry}}
			if err != nil {
				result.Result = &pb.AssignResult_Error{Error: &pb.ItemError{Code: int32(err.Code), Reason: err.Reason, Message: err.Message}}
			}
			response.Results = append(response.Results, result)
		}
		return response, nil
	case *pb.LastNumberRequest:
		entry, err := s.last(m.GetScope(), m.GetDate(), func(e *pb.NumberEntry, inPeriod bool) bool { return inPeriod })
		return &pb.LastNumberResponse{Entry: entry}, err
	case *pb.FindNumberRequest:
		entry, err := s.last(m.GetScope(), m.GetDate(), func(e *pb.NumberEntry, inPeriod bool) bool {
			return e.Key == m.GetKey() || inPeriod && e.Number == m.GetNumber()
		})
		return &pb.FindNumberResponse{Entry: entry}, err
	}
	m := message.(*pb.ListNumbersRequest)
	day, err := s.dayOf(m.GetDate())
	if err != nil {
		return nil, err
	}
	entries := slices.SortedFunc(maps.Values(s.entries), func(a, b *pb.NumberEntry) int {
		return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.GetPeriod(), b.GetPeriod()), cmp.Compare(a.Number, b.Number))
	})
	return &pb.ListNumbersResponse{Entries: slices.DeleteFunc(entries, func(e *pb.NumberEntry) bool {
		return m.Scope != nil && e.Scope != *m.Scope || m.Date != nil && e.GetPeriod() != s.periodOf(day)
	})}, nil
}

func (s *fakeSequence) assign(m *pb.AssignRequest) (*pb.NumberEntry, *Error) {
	key, scope := m.Key, m.GetScope()
	if key == "" || len(key) > 255 || len(scope) > 128 || notText.MatchString(key+scope) {
		return nil, invalid("a key has 1 to 255 bytes, and a scope up to 128, with no control characters")
	}
	day, err := s.dayOf(m.GetDate())
	if err != nil {
		return nil, err
	}
	if !s.fitsReference(scope) {
		return nil, invalid("the scope %q does not fit in an RF reference", scope)
	}
	document := Document{Key: key, Scope: scope}
	if entry := s.entries[document]; entry != nil {
		if m.Date != nil && entry.GetPeriod() != s.periodOf(day) {
			return nil, newError(ReasonKeyReused, codes.AlreadyExists, "key %q has a number in another period", key)
		}
		return entry, nil
	}
	number, err := s.take(1, scope, day)
	if err == nil {
		s.entries[document] = &pb.NumberEntry{
			Kind: pb.EntryKind_ENTRY_KIND_ASSIGNED, Number: number, Text: s.format(number, scope, day),
			Key: key, Scope: scope, Period: optional(s.periodOf(day)), Date: &day, AssignedAt: timestamppb.Now(),
		}
	}
	return s.entries[document], err
}

// last returns the scope's highest entry that matches.
func (s *fakeSequence) last(scope, date string, matches func(e *pb.NumberEntry, inPeriod bool) bool) (last *pb.NumberEntry, _ *Error) {
	day, err := s.dayOf(date)
	if err != nil {
		return nil, err
	}
	period := s.periodOf(day)
	for _, e := range s.entries {
		if e.Scope == scope && e.Number > last.GetNumber() && matches(e, e.GetPeriod() == period) {
			last = e
		}
	}
	if last == nil {
		return nil, newError(ReasonUnknownNumber, codes.NotFound, "the ledger has no such entry")
	}
	return last, nil
}
