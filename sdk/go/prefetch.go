package ticketd

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"

	pb "ticketd/sdk/go/ticketdv1"
)

const (
	defaultMaxSize = 10_000_000
	leaseTime      = 100 * time.Millisecond
	serversSilent  = "the servers are silent"
)

type prefetchKey struct {
	sequence string
	maxSize  int
}

// lease opens a run to all goroutines while the wall clock is in a span, in Unix nanoseconds.
type lease struct {
	run          *run
	since, until int64
}

type outcome struct {
	id  int64
	err error
}

// Prefetch is a cache of one sequence's IDs. It refills as it is used, and is idle while it is
// not. Goroutines may share it.
type Prefetch struct {
	lease    atomic.Pointer[lease]
	client   *Client
	sequence string

	mu        sync.Mutex
	lots      lots
	plan      refillPlan
	seenStops int
	waiting   list.List // Of chan outcome.
	refilling bool
	delay     string // Why it is empty.
}

// Prefetch returns the sequence's cache, which is the same each time. An ordered sequence cannot
// be prefetched: [Prefetch.Next] then fails with WRONG_STRATEGY.
func (c *Client) Prefetch(sequence string) *Prefetch {
	return c.PrefetchAtMost(sequence, defaultMaxSize)
}

// PrefetchAtMost is [Client.Prefetch] with a limit, from 1 to a billion, on the IDs that are held
// and so lost at exit.
func (c *Client) PrefetchAtMost(sequence string, maxSize int) *Prefetch {
	key := prefetchKey{sequence, min(max(1, maxSize), 1e9)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.prefetches) == 0 && !c.isClosed() {
		c.running.Go(func() { c.stops.tickUntil(c.closed) })
	}
	p := c.prefetches[key]
	if p == nil {
		p = &Prefetch{client: c, sequence: sequence, plan: newRefillPlan(key.maxSize, time.Now()), delay: serversSilent}
		p.lots.run = &run{}
		p.lease.Store(&lease{})
		c.prefetches[key] = p
	}
	return p
}

// Next returns an ID, at once unless the cache is empty. The context counts only for that wait.
func (p *Prefetch) Next(ctx context.Context) (int64, error) {
	lease := p.lease.Load()
	if now := time.Now().UnixNano(); lease.since <= now && now < lease.until {
		if id, ok := lease.run.take(); ok {
			return id, nil
		}
	}
	return p.nextUnderLock(ctx)
}

func (p *Prefetch) nextUnderLock(ctx context.Context) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.client.isClosed() {
		return 0, closedError()
	}
	now := time.Now() // Read first: a jump after this ends the lease, and one before is a stop.
	p.dropIfStopped()
	id, ok := p.lots.take(p.plan.lowSize, now)
	if !p.refilling && (!ok || p.plan.isDue(p.lots.held(), now)) {
		p.refilling = true
		p.client.running.Go(p.refill)
	}
	if !ok {
		return p.wait(ctx)
	}
	span := min(leaseTime, p.lots.run.expiresAt.Sub(now))
	p.lease.Store(&lease{p.lots.run, now.UnixNano(), now.Add(span).UnixNano()})
	return id, nil
}

func (p *Prefetch) wait(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, p.client.timeout)
	defer cancel()
	waiter := make(chan outcome, 1)
	place := p.waiting.PushBack(waiter)
	p.mu.Unlock()
	select {
	case got := <-waiter:
		p.mu.Lock()
		return got.id, got.err
	case <-ctx.Done():
		p.mu.Lock()
		p.waiting.Remove(place)
		return 0, contextError(ctx, "the prefetch is empty, and "+p.delay)
	}
}

func (p *Prefetch) refill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.client.isClosed() && (p.waiting.Len() > 0 || p.plan.isDue(p.lots.held(), time.Now())) {
		count := p.plan.begin(p.lots.used(), p.lots.held(), p.waiting.Len(), time.Now())
		stops := p.client.stops.count()
		p.mu.Unlock()
		response, err := p.client.draw(context.Background(), p.sequence, count, true)
		p.mu.Lock()
		p.dropIfStopped()
		if err != nil {
			p.refused(err, count)
		} else if stops == p.seenStops && !p.client.isClosed() {
			p.store(response)
		}
	}
	p.refilling = false
}

func (p *Prefetch) refused(err *Error, count int) {
	p.delay = "its last refill got " + err.Reason + ": " + err.Message
	switch pause, again := p.plan.refused(err, count, time.Now()); {
	case again:
		p.mu.Unlock()
		p.client.sleep(context.Background(), pause)
		p.mu.Lock()
	case p.waiting.Len() == 0 && !p.client.isClosed():
		p.mu.Unlock() // A logger may want an ID.
		p.client.logger.Warn("a prefetch could not refill", "sequence", p.sequence, "error", err)
		p.mu.Lock()
	case err.Reason != ReasonTimeout: // Those that wait have timeouts of their own.
		p.failWaiting(err)
	}
}

func (p *Prefetch) store(response *pb.NextBlocksResponse) {
	now := time.Now()
	p.plan.succeeded(response, now)
	p.delay = serversSilent
	for _, block := range response.Blocks {
		p.lots.add(lot{block.First, block.Step, int(block.Count), now.Add(p.plan.maxAge)})
	}
	// In turn and before the run is leased, or one busy goroutine could starve the rest.
	for p.waiting.Len() > 0 {
		id, ok := p.lots.take(p.plan.lowSize, now)
		if !ok {
			return
		}
		p.answerFirst(outcome{id: id})
	}
}

func (p *Prefetch) dropIfStopped() {
	if stops := p.client.stops.count(); stops != p.seenStops {
		p.seenStops = stops
		p.lots.dropAll()
	}
}

func (p *Prefetch) answerFirst(answer outcome) {
	p.waiting.Remove(p.waiting.Front()).(chan outcome) <- answer
}

func (p *Prefetch) failWaiting(err *Error) {
	for p.waiting.Len() > 0 {
		p.answerFirst(outcome{err: err})
	}
}

func (p *Prefetch) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lots.dropAll()
	p.failWaiting(closedError())
}
