package ticketd

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "ticketd/sdk/go/ticketdv1"
)

// route is what has been learnt of one sequence. A server that refuses it may serve the others.
type route struct {
	sequence     string
	mayBeOrdered bool
	maxCached    *int32
	usualTime    time.Duration
	turn         uint
	shunnedUntil map[*server]time.Time
}

func newRoute(sequence string) *route {
	return &route{sequence: sequence, mayBeOrdered: true, turn: rand.Uint(), shunnedUntil: map[*server]time.Time{}}
}

// score is for rendezvous hashing. The clients of all languages and releases must agree on it.
func score(sequence, address string) uint64 {
	sum := sha256.Sum256([]byte(sequence + " " + address))
	return binary.BigEndian.Uint64(sum[:]) >> 16
}

// pick returns the likeliest to serve, or nil if there is none.
func (r *route) pick(servers []*server) *server {
	if len(servers) == 0 {
		return nil
	}
	best := r.rank(slices.MinFunc(servers, func(a, b *server) int { return r.rank(a) - r.rank(b) }))
	servers = slices.DeleteFunc(servers, func(s *server) bool { return r.rank(s) > best })
	if r.mayBeOrdered { // Servers that draw it at once would race each other.
		return slices.MaxFunc(servers, func(a, b *server) int {
			return cmp.Compare(score(r.sequence, a.address), score(r.sequence, b.address))
		})
	}
	r.turn++
	return servers[r.turn%uint(len(servers))]
}

// rank is lower for a better server.
func (r *route) rank(s *server) (rank int) {
	if s.failure != "" {
		rank += 4
	}
	if _, shunned := r.shunnedUntil[s]; shunned {
		rank += 2
	}
	if s.name.fallback {
		rank++
	}
	return rank
}

func (r *route) isPromising(s *server) bool { return r.rank(s) < 2 }

func (r *route) shun(s *server) { r.shunnedUntil[s] = time.Now().Add(time.Second) }

func (r *route) forgive(now time.Time) {
	maps.DeleteFunc(r.shunnedUntil, func(_ *server, until time.Time) bool { return now.After(until) })
}

func (r *route) answered(response proto.Message, took time.Duration) {
	r.usualTime += (took - r.usualTime) / 8
	switch response := response.(type) {
	case *pb.NextBlocksResponse:
		r.mayBeOrdered, r.maxCached = response.GetOrdered(), response.MaxCached
	case *pb.NextTextResponse:
		r.mayBeOrdered = response.GetOrdered()
	}
}
