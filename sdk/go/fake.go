package ticketd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "ticketd/sdk/go/ticketdv1"
)

// FakeSequence is a sequence of [NewFake]. It counts from 1, and ignores dates.
type FakeSequence struct {
	// Strategy only decides which calls are refused. It is "auto-increment", the default,
	// "snowflake", "ordered" or "gapless".
	Strategy string
	// Template is text around one {n} or {n:6}. For other tokens, use `ticketd dev --in-memory`.
	Template string
}

var fakeTemplatePattern = regexp.MustCompile(`^([^{}]*)\{n(?::(\d{1,2}))?\}([^{}]*)$`)

// NewFake returns a client for tests, which needs no server. It has these sequences and no others.
// It panics if one of them is not valid.
func NewFake(sequences map[string]FakeSequence) *Client {
	f := &fake{sequences: map[string]*fakeSequence{}}
	for name, s := range sequences {
		parts := fakeTemplatePattern.FindStringSubmatch(cmp.Or(s.Template, "{n}"))
		if err := checkName(name); err != nil {
			panic(err)
		} else if parts == nil {
			panic(invalid("a fake's template is text around one {n}; got %q", s.Template))
		} else if !slices.Contains([]string{"", "auto-increment", "snowflake", "ordered", "gapless"}, s.Strategy) {
			panic(invalid("a strategy is auto-increment, snowflake, ordered or gapless; got %q", s.Strategy))
		}
		width, _ := strconv.Atoi(parts[2])
		f.sequences[name] = &fakeSequence{s.Strategy, parts[1], parts[3], width, map[string]int64{}, map[Document]*pb.NumberEntry{}}
	}
	return newClient(f, 5*time.Second, slog.Default())
}

type fake struct {
	mu        sync.Mutex
	sequences map[string]*fakeSequence
}

type fakeSequence struct {
	strategy       string
	prefix, suffix string
	width          int
	last           map[string]int64 // By scope.
	entries        map[Document]*pb.NumberEntry
}

func (*fake) clusterID() string { return "fake" }
func (*fake) close()            {}

func (f *fake) call(_ context.Context, r request) (proto.Message, *Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.sequences[r.sequence]
	if s == nil {
		return nil, newError("UNKNOWN_SEQUENCE", codes.NotFound, "the fake has no sequence %q", r.sequence)
	}
	gapless := s.strategy == "gapless"
	switch m := r.message.(type) {
	case *pb.NextBlocksRequest:
		if !gapless && (s.strategy != "ordered" || !m.GetForCache()) {
			return &pb.NextBlocksResponse{Blocks: []*pb.IdBlock{{First: s.count("", r.count), Step: 1, Count: m.Count}}}, nil
		}
	case *pb.NextTextRequest:
		if !gapless {
			id := s.count("", 1)
			return &pb.NextTextResponse{Ids: []*pb.IdText{{Id: id, Text: s.format(id)}}}, nil
		}
	case *pb.AssignRequest:
		if gapless {
			return s.assign(Document{Key: m.Key, Scope: m.GetScope()})
		}
	case *pb.ToTextRequest:
		return &pb.ToTextResponse{Texts: []string{s.format(m.Ids[0].Id)}}, nil
	case *pb.ParseTextRequest:
		return s.parse(strings.TrimSpace(m.Texts[0]), m.Scope)
	}
	return nil, newError("WRONG_STRATEGY", codes.FailedPrecondition, "the call does not apply to the strategy of %q", r.sequence)
}

func (s *fakeSequence) count(scope string, count int) (first int64) {
	first = s.last[scope] + 1
	s.last[scope] += int64(count)
	return first
}

func (s *fakeSequence) assign(document Document) (proto.Message, *Error) {
	if document.Key == "" || len(document.Key) > 255 {
		return nil, invalid("a key has 1 to 255 bytes")
	}
	if s.entries[document] == nil {
		number := s.count(document.Scope, 1)
		s.entries[document] = &pb.NumberEntry{Number: number, Text: s.format(number), AssignedAt: timestamppb.Now()}
	}
	return &pb.AssignResponse{Entry: s.entries[document]}, nil
}

func (s *fakeSequence) format(id int64) string {
	return fmt.Sprintf("%s%0*d%s", s.prefix, s.width, id, s.suffix)
}

func (s *fakeSequence) parse(text string, scope *string) (proto.Message, *Error) {
	digits := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(text), strings.ToLower(s.prefix)), strings.ToLower(s.suffix))
	id, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || id < 1 || !strings.EqualFold(s.format(id), text) {
		return nil, newError("INVALID_ID", codes.InvalidArgument, "the text does not look like %s", s.format(1))
	}
	parsed := &pb.ParseResult_Parsed{Parsed: &pb.ScopedId{Id: id, Scope: scope}}
	return &pb.ParseTextResponse{Results: []*pb.ParseResult{{Result: parsed}}}, nil
}
