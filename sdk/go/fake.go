package ticketd

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "ticketd/sdk/go/ticketdv1"
)

// FakeSequence is a sequence of [NewFake], with the options of `ticketd sequence create`.
type FakeSequence struct {
	// Strategy is "auto-increment", the default, "snowflake", "ordered" or "gapless". All of them
	// count in steps of 1.
	Strategy string
	// Template may have every token but the secrets.
	Template   string
	Start, Max int64
	// Dated is "day", "month" or "year". Today is by [time.Now], which [testing/synctest] can set.
	Dated string
	// Zone is such as "Asia/Seoul", YearStarts such as "04-01", and DayStarts such as "04:00".
	Zone, YearStarts, DayStarts string
	// Digits is the width of a dated ordered sequence's counter.
	Digits int
}

// NewFake returns a client for tests, which needs no server. It has these sequences and no others.
// It panics with an [*Error] if one of them is not valid.
func NewFake(sequences map[string]FakeSequence) *Client {
	f := &fake{sequences: map[string]*fakeSequence{}}
	for name, options := range sequences {
		if err := checkName(name); err != nil {
			panic(err)
		}
		s, fault := newFakeSequence(options)
		if fault != "" {
			panic(newError(ReasonInvalidDefinition, codes.InvalidArgument, "sequence %q: %s", name, fault))
		}
		f.sequences[name] = s
	}
	return newClient(f, 5*time.Second, slog.Default())
}

// SetOutage makes a fake's calls fail with NO_SERVER, or work again. A prefetch serves until it is
// empty, as in a real outage. It panics unless the client is from [NewFake].
func (c *Client) SetOutage(on bool) {
	f, ok := c.transport.(*fake)
	if !ok {
		panic("ticketd: SetOutage needs a client from NewFake")
	}
	f.outage.Store(on)
}

type fake struct {
	outage    atomic.Bool
	mu        sync.Mutex
	sequences map[string]*fakeSequence
}

func (*fake) clusterID() string { return "fake" }
func (*fake) close()            {}

func (f *fake) call(_ context.Context, r request) (proto.Message, *Error) {
	if f.outage.Load() {
		return nil, newError(ReasonNoServer, codes.Unavailable, "no server could serve the call: the fake has an outage")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.sequences[r.sequence]
	if s == nil {
		return nil, newError(ReasonUnknownSequence, codes.NotFound, "the fake has no sequence %q", r.sequence)
	}
	switch m := r.message.(type) {
	case *pb.ToTextRequest:
		text, err := s.writer().toText(m.Ids[0])
		return &pb.ToTextResponse{Texts: []string{text}}, err
	case *pb.ParseTextRequest:
		id, err := s.writer().parse(m.Texts[0], m.GetScope())
		return &pb.ParseTextResponse{Results: []*pb.ParseResult{{Result: &pb.ParseResult_Parsed{Parsed: id}}}}, err
	case *pb.NextBlocksRequest:
		if s.Strategy != "gapless" && (s.Strategy != "ordered" || !m.GetForCache()) {
			first, err := s.draw(int64(m.Count))
			return &pb.NextBlocksResponse{Blocks: []*pb.IdBlock{{First: first.GetId(), Step: 1, Count: m.Count}}}, err
		}
	case *pb.NextTextRequest:
		if s.Strategy != "gapless" {
			drawn, err := s.draw(1)
			return &pb.NextTextResponse{Ids: []*pb.IdText{drawn}}, err
		}
	default:
		if s.Strategy == "gapless" {
			return s.ledgerCall(m)
		}
	}
	return nil, newError(ReasonWrongStrategy, codes.FailedPrecondition, "the call does not apply to the strategy of %q", r.sequence)
}
