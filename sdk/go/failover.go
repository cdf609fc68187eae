package ticketd

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
)

const maxRoutes = 10_000

// failover is the transport to real servers. A request holds its one lock except while it waits.
type failover struct {
	config  Config
	ctx     context.Context // It ends with the client.
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	listed  []*listed
	cluster string
	routes  map[string]*route
	budget  budget
	news    chan struct{} // Closed and replaced after each probe and lookup.
}

func newFailover(config Config, names []name) *failover {
	f := &failover{config: config, cluster: config.ClusterID, routes: map[string]*route{}, news: make(chan struct{})}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.budget = budget{tokens: maxTokens, at: time.Now()}
	for _, n := range names {
		f.listed = append(f.listed, newListed(f, n))
	}
	return f
}

func (f *failover) call(ctx context.Context, r request) (proto.Message, *Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return nil, closedError()
	}
	if err := f.prepare(ctx); err != nil {
		return nil, err
	}
	if f.routes[r.sequence] == nil {
		if len(f.routes) >= maxRoutes {
			clear(f.routes)
		}
		f.routes[r.sequence] = newRoute(r.sequence)
	}
	f.budget.earn(0.1)
	return newHedgedRequest(ctx, f, r, f.routes[r.sequence]).run(ctx)
}

func (f *failover) announce() {
	close(f.news)
	f.news = make(chan struct{})
}

func (f *failover) clusterID() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.cluster
}

func (f *failover) close() {
	f.mu.Lock()
	f.cancel()
	for _, s := range append(f.near(), f.far()...) {
		s.remove()
	}
	f.mu.Unlock()
	f.running.Wait()
}

const maxTokens = 50

// budget bounds the attempts that add load: a burst of 50, then one for ten requests, and five a
// second.
type budget struct {
	tokens float64
	at     time.Time
}

func (b *budget) earn(tokens float64) { b.tokens = min(maxTokens, b.tokens+tokens) }

func (b *budget) trySpend() bool {
	now := time.Now()
	b.earn(5 * now.Sub(b.at).Seconds())
	b.at = now
	if b.tokens < 1 {
		return false
	}
	b.tokens--
	return true
}
