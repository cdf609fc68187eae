package ticketd

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// How often one request may go back to an address, which may be a balancer's.
const (
	repeatsAfterLoss    = 12
	repeatsAfterRefusal = 3
	repeatsAfterSilence = 20
)

// hedgedRequest gets one answer. It moves on when a server fails, and asks another when one stays
// silent.
type hedgedRequest struct {
	failover   *failover
	values     context.Context // The caller's, for interceptors. It never ends.
	request    request
	route      *route
	startedAt  time.Time
	timeout    time.Duration
	hedgeAfter time.Duration
	hedgeAt    time.Time
	attempts   attempts
	spares     int
	woken      chan struct{}
	// overtaken means that, at an earlier look, a silent attempt's address had answered something else.
	overtaken bool
}

func newHedgedRequest(ctx context.Context, f *failover, r request, route *route) *hedgedRequest {
	deadline, _ := ctx.Deadline()
	return &hedgedRequest{
		failover: f, values: context.WithoutCancel(ctx), request: r, route: route, startedAt: time.Now(), timeout: time.Until(deadline),
		hedgeAfter: max(f.config.HedgeAfter, min(time.Second, 2*route.usualTime)),
		woken:      make(chan struct{}, 1),
	}
}

func (h *hedgedRequest) run(ctx context.Context) (proto.Message, *Error) {
	defer h.cancel()
	f := h.failover
	for stops, seenStops := newStopCounter(), 0; f.ctx.Err() == nil; h.wait(ctx) {
		if count := stops.count(); count != seenStops {
			seenStops = count
			h.cancel() // Another copy of this process may get the same answers.
		}
		ended := h.attempts.pending().where(func(a *attempt) bool { return a.ended })
		for _, a := range ended {
			if h.settle(a); a.failure == nil {
				return a.response, nil
			} else if a.failure.callersOwn() {
				return nil, a.failure
			}
		}
		now := time.Now()
		h.route.forgive(now)
		switch {
		case ctx.Err() == context.DeadlineExceeded && h.attempts.hasFirmRefusal():
			return nil, h.attempts.combined(f)
		case ctx.Err() != nil:
			return nil, contextError(ctx, h.attempts.describe(f))
		case len(ended) > 0 || len(h.attempts) == 0:
			h.moveOn()
		case !now.Before(h.hedgeAt):
			if hopeless := h.hedge(now); hopeless {
				return nil, h.attempts.combined(f)
			}
		}
		if len(h.attempts.pending()) == 0 {
			return nil, h.attempts.combined(f)
		}
	}
	return nil, closedError()
}

func (h *hedgedRequest) wait(ctx context.Context) {
	h.failover.mu.Unlock()
	defer h.failover.mu.Lock()
	select {
	case <-h.woken:
	case <-ctx.Done():
	case <-h.failover.ctx.Done():
	case <-time.After(min(time.Second, time.Until(h.hedgeAt))):
	}
}

func (h *hedgedRequest) cancel() {
	for _, a := range h.attempts {
		a.cancel()
	}
	h.attempts = nil
}

func (h *hedgedRequest) send(s *server, free bool) bool {
	f, r := h.failover, h.request
	if s.removed || !free && !f.budget.trySpend() {
		return false
	}
	headers := metadata.Pairs("ticketd-working-ms", strconv.FormatInt(h.hedgeAfter.Milliseconds()/3, 10))
	if f.config.Token != "" {
		headers.Set("authorization", "Bearer "+f.config.Token)
	}
	if f.cluster != "" {
		headers.Set(clusterHeader, f.cluster)
	}
	ctx, response := metadata.NewOutgoingContext(h.values, headers), r.response.ProtoReflect().Type().New().Interface()
	e := s.connection().start(ctx, "/ticketd.v1."+r.method, r.message, response, func(*exchange) {
		select {
		case h.woken <- struct{}{}:
		default:
		}
	})
	h.attempts = append(h.attempts, &attempt{exchange: e, server: s, paid: !free})
	h.hedgeAt = e.startedAt.Add(h.hedgeAfter)
	return true
}

// settle sets the failure of an attempt that has ended, unless its answer is the one.
func (h *hedgedRequest) settle(a *attempt) {
	a.failure = a.err
	if !a.err.unreachable() {
		// What a stranger says of a name or a token holds only in its own cluster.
		if objection := a.server.heard(a.exchange); objection != nil {
			a.failure = objection
		} else if a.err == nil {
			a.failure = cmp.Or(h.failover.accept(a.exchange), refusalOfAll(a.response))
		}
	}
	switch failure := a.failure; {
	case failure == nil:
		a.server.succeed()
		// One answer from a server that has thawed must not slow the hedges of later calls.
		h.route.answered(a.response, min(time.Since(a.startedAt), 2*h.hedgeAfter))
		if a.paid && len(h.attempts.on(a.server)) > 1 {
			h.failover.budget.earn(1)
		}
	case failure.lost() || failure.Reason == ReasonWrongCluster:
		a.server.fail(failure.Message)
		a.server.drop(a.connection)
	case !failure.callersOwn():
		h.route.shun(a.server)
	}
}

func (h *hedgedRequest) unasked(servers []*server) *server {
	return h.route.pick(slices.DeleteFunc(servers, func(s *server) bool { return len(h.attempts.on(s)) > 0 }))
}

// moveOn is free if it goes to a server in good standing, which only moves load.
func (h *hedgedRequest) moveOn() {
	if s := h.unasked(h.failover.inUse()); s != nil {
		able := s.failure == "" && h.attempts.hasFirmRefusal() // That is no sign of overload.
		if h.send(s, len(h.attempts) == 0 || able || h.route.isPromising(s)) {
			return
		}
	}
	if len(h.attempts.pending()) > 0 || h.repeatAfterFailure() {
		return
	}
	unavailable := func(a *attempt) bool { return a.failure.unreachable() || a.failure.Code == codes.Unavailable }
	if s := h.unasked(h.failover.far()); s != nil && h.attempts.all(unavailable) {
		h.send(s, h.route.isPromising(s))
	}
}

func (h *hedgedRequest) repeatAfterFailure() bool {
	latest := h.attempts.latest()
	repeats := len(h.attempts) - len(latest)
	for _, a := range latest {
		if a.failure.lost() && repeats < repeatsAfterLoss {
			return h.send(a.server, time.Since(a.server.heardAt) < time.Second)
		}
		refused := a.failure.Code == codes.Unimplemented ||
			a.failure.Code == codes.Unavailable && a.failure.Reason != ReasonWrongCluster
		if refused && len(h.failover.near()) == 1 && repeats < repeatsAfterRefusal && time.Since(h.startedAt) < time.Second {
			if repeats > 0 {
				a.server.drop(a.connection)
			}
			return h.send(a.server, false)
		}
	}
	return false
}

// patience is how long an attempt is left alone. A second answer may skip numbers, or waste a
// small range.
func (h *hedgedRequest) patience(a *attempt) time.Duration {
	connecting := h.route.mayBeOrdered && a.connection.heardAt.IsZero()
	costly := h.route.maxCached != nil && h.request.count > int(*h.route.maxCached)
	switch {
	case a.working.Load():
		return min(5*time.Second, h.timeout/2)
	case connecting || costly:
		return min(time.Second, h.timeout/4)
	default:
		return 0
	}
}

func (h *hedgedRequest) hedge(now time.Time) (hopeless bool) {
	h.hedgeAt = now.Add(h.hedgeAfter)
	h.failover.startDueChecks()
	pending := h.attempts.pending()
	if !pending.all(func(a *attempt) bool { return now.Sub(a.startedAt) >= h.patience(a) }) {
		return false
	}
	silent := pending.where(func(a *attempt) bool { return a.server.heardAt.Before(a.startedAt) })
	for _, a := range silent {
		a.server.fail("silent")
	}
	if s := h.unasked(h.failover.inUse()); s != nil {
		// A silent server does no work, so asking another in its place adds no load.
		h.send(s, len(silent) == len(pending) && h.route.isPromising(s))
	} else if h.attempts.hasFirmRefusal() && pending.all(func(a *attempt) bool { return a.server.down }) {
		return true
	} else {
		h.repeatAfterSilence(pending[len(pending)-1])
	}
	return false
}

// repeatAfterSilence waits until the address has answered something else: a server may merely have
// paused.
func (h *hedgedRequest) repeatAfterSilence(a *attempt) {
	switch {
	case a.server.heardAt.Before(a.startedAt):
		if h.spares++; h.spares <= repeatsAfterSilence {
			a.server.openSpare(h.hedgeAfter / 2)
		}
	case !h.overtaken:
		h.overtaken = true
	case len(h.attempts.on(a.server)) <= repeatsAfterSilence:
		h.send(a.server, false)
	}
}
