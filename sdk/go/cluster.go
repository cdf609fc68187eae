package ticketd

import (
	"context"
	"slices"
	"time"
)

// Two clusters give out the same IDs, so a client keeps to one. A stranger is a server of another.

// prepare waits until there are addresses, and until they have said their cluster.
func (f *failover) prepare(ctx context.Context) *Error {
	f.startDueChecks()
	hasNear := func() bool { return len(f.near()) > 0 }
	if f.cluster == "" || !hasNear() {
		f.gather(ctx, func() bool { return f.awaitsLookup(false) }, hasNear)
	}
	f.gather(ctx, func() bool { return f.awaitsLookup(true) && len(f.inUse()) == 0 }, hasNear)
	if f.cluster == "" && len(f.near()) > 1 && f.ctx.Err() == nil {
		return f.callRoll(ctx, f.near())
	}
	return nil
}

func (f *failover) callRoll(ctx context.Context, servers []*server) *Error {
	began := time.Now()
	answered := func(s *server) bool { return s.heardAt.After(began) }
	missing := func(s *server) bool { return s.probing && !answered(s) }
	for _, s := range servers {
		s.probe()
	}
	f.gather(ctx,
		func() bool { return slices.ContainsFunc(servers, missing) },
		func() bool { return slices.ContainsFunc(servers, answered) })
	if f.cluster != "" {
		return nil
	}
	var sides groups
	for _, s := range servers {
		if missing(s) {
			s.fail("silent")
		} else if answered(s) && s.clusterID != "" {
			sides.add(s.clusterID, s.label)
		}
	}
	if len(sides) > 1 {
		return wrongCluster("the servers are of different clusters, which give out the same IDs: %s. "+
			"List the servers of one cluster, or set ClusterID", sides.format("cluster %[2]s has %[1]s"))
	}
	if len(sides) == 1 {
		f.cluster = sides[0].text
	}
	return nil
}

// gather waits while some are missing, but not for long once one is in.
func (f *failover) gather(ctx context.Context, someMissing, oneIsIn func() bool) {
	var grace <-chan time.Time
	for over := false; !over && someMissing() && f.ctx.Err() == nil; {
		if grace == nil && oneIsIn() {
			grace = time.After(f.config.HedgeAfter)
		}
		news := f.news
		f.mu.Unlock()
		select {
		case <-news:
		case <-grace:
			over = true
		case <-ctx.Done():
			over = true
		}
		f.mu.Lock()
	}
}

// accept lets the first answer that is used settle the cluster for good.
func (f *failover) accept(e *exchange) *Error {
	if e.clusterID == "" {
		return wrongCluster("its answer names no cluster. A balancer must pass headers on")
	}
	if f.cluster == "" {
		f.cluster = e.clusterID
	}
	return nil
}

func (f *failover) objectionTo(s *server) *Error {
	if f.cluster == "" || s.clusterID == f.cluster {
		return nil
	}
	err := wrongCluster("it is of cluster %s, and this client keeps to cluster %s. Correct the list of servers", s.clusterID, f.cluster)
	if !s.reported {
		s.reported = true
		// Not under the lock: a logger may want an ID.
		f.running.Go(func() { f.config.Logger.Warn("a server is left out", "server", s.label, "error", err) })
	}
	return err
}
