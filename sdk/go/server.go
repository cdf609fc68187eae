package ticketd

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
)

// connectTime allows for five round trips of 2 s.
const connectTime = 10 * time.Second

// server is one address: the connection to it, and whether it is in the rotation.
type server struct {
	failover *failover
	name     name
	address  string
	label    string

	current   *connection
	removed   bool
	failure   string // Why it is out of the rotation.
	down      bool   // It has failed a probe too, so that was no hiccup.
	heardAt   time.Time
	clusterID string
	reported  bool // As a stranger.

	probing    bool
	probeAt    time.Time
	probePause time.Duration
	probeTime  time.Duration
	spareAt    time.Time
}

func newServer(f *failover, n name, ip string) *server {
	s := &server{failover: f, name: n, address: net.JoinHostPort(ip, n.port), label: n.String()}
	if ip != n.host {
		s.label += " (" + ip + ")"
	}
	s.succeed()
	return s
}

func (s *server) connection() *connection {
	if s.current == nil {
		s.current = s.failover.dial(s.name, s.address)
	}
	return s.current
}

// heard notes an answer, if only a refusal. It returns why that must not be used, if it must not.
func (s *server) heard(e *exchange) *Error {
	s.heardAt = time.Now()
	e.connection.heardAt = s.heardAt
	if e.clusterID == "" {
		return nil
	}
	s.clusterID = e.clusterID
	return s.failover.objectionTo(s)
}

func (s *server) succeed() {
	s.failure, s.down = "", false
	s.probePause, s.probeTime = firstPause, time.Second
}

// fail takes it out of the rotation until it answers a probe, or a call with no other choice.
func (s *server) fail(why string) {
	if s.failure == "" {
		s.probeAt = time.Now().Add(s.probePause)
	}
	s.failure = why
	if why == "" {
		s.failure = "it failed"
	}
}

// drop gives the next call a new connection. gRPC's own reconnection may wait for two minutes.
func (s *server) drop(c *connection) {
	if c == s.current {
		s.current = nil
	}
	c.retire()
}

// remove lets the calls that have started go on to their end.
func (s *server) remove() {
	s.removed = true
	if s.current != nil {
		s.drop(s.current)
	}
}

func (s *server) check(c *connection, limit time.Duration, onEnd func(*exchange)) {
	ctx, cancel := context.WithTimeout(s.failover.ctx, limit)
	c.start(ctx, health.Health_Check_FullMethodName, &health.HealthCheckRequest{}, &health.HealthCheckResponse{}, func(e *exchange) {
		cancel()
		onEnd(e)
	})
}

func (s *server) probe() {
	if s.probing {
		return
	}
	s.probing = true
	s.check(s.connection(), s.probeTime, func(e *exchange) {
		s.probing = false
		s.probed(e)
		s.failover.announce()
	})
}

func (s *server) probed(e *exchange) {
	if e.err.unreachable() {
		why := "it cannot be reached (" + e.err.Message + ")"
		if e.err.Code == codes.DeadlineExceeded { // It may only be far away.
			why, s.probeTime = "silent", min(connectTime, 2*s.probeTime)
		}
		if s.heardAt.Before(e.startedAt) {
			s.backOff(e.connection, why)
		}
		return
	}
	switch objection := s.heard(e); {
	case objection != nil:
		s.backOff(e.connection, objection.Message)
	// A balancer may not route health checks.
	case e.err != nil, e.response.(*health.HealthCheckResponse).Status == health.HealthCheckResponse_SERVING:
		s.succeed()
	default:
		s.backOff(e.connection, "it is not ready")
	}
}

func (s *server) backOff(c *connection, why string) {
	s.failure, s.down = why, true
	s.probePause = min(2*time.Second, 2*s.probePause)
	s.probeAt = time.Now().Add(jitter(s.probePause))
	s.drop(c)
}

// openSpare tries a further connection, which a balancer may lead to a server that is not frozen.
func (s *server) openSpare(interval time.Duration) {
	if s.removed || time.Since(s.spareAt) < interval {
		return
	}
	s.spareAt = time.Now()
	s.check(s.failover.dial(s.name, s.address), connectTime, func(e *exchange) {
		old := s.current
		needed := !s.removed && (old == nil || old.heardAt.Before(e.startedAt))
		if e.err.unreachable() || s.heard(e) != nil || !needed {
			e.connection.retire()
			return
		}
		s.current = e.connection
		if old != nil {
			old.retire()
		}
	})
}
