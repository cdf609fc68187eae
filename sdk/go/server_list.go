package ticketd

import (
	"net"
	"net/netip"
	"slices"
	"time"
)

// listed is a name, and the servers behind it.
type listed struct {
	name
	isAddress  bool
	servers    []*server // They are kept when a later lookup fails: they may well outlive the DNS.
	failure    string
	lookingUp  bool
	lookedUpAt time.Time
}

func newListed(f *failover, n name) *listed {
	l := &listed{name: n, failure: "its name is being looked up"}
	if _, err := netip.ParseAddr(n.host); err == nil {
		l.isAddress, l.servers = true, []*server{newServer(f, n, n.host)}
	}
	return l
}

func (f *failover) servers(fallback bool) []*server {
	var servers []*server
	for _, l := range f.listed {
		if l.fallback == fallback {
			servers = append(servers, l.servers...)
		}
	}
	return servers
}

func (f *failover) near() []*server { return f.servers(false) }
func (f *failover) far() []*server  { return f.servers(true) }

// inUse counts the fallback servers only while all the others are down.
func (f *failover) inUse() []*server {
	near := f.near()
	if slices.ContainsFunc(near, func(s *server) bool { return !s.down }) {
		return near
	}
	return append(near, f.far()...)
}

// startDueChecks lets probes and lookups ride on the calls, so that an idle client makes none.
func (f *failover) startDueChecks() {
	now, interval := time.Now(), 5*time.Second
	for _, s := range f.inUse() {
		if s.failure == "" {
			continue
		}
		interval = time.Second // Its name may be about to point elsewhere.
		if now.After(s.probeAt) {
			s.probe()
		}
	}
	for _, l := range f.listed {
		age := now.Sub(l.lookedUpAt)
		if !l.isAddress && !l.lookingUp && (age >= interval || len(l.servers) == 0 && age >= firstPause) {
			l.lookingUp = true
			f.running.Go(func() { f.lookUp(l) })
		}
	}
}

func (f *failover) lookUp(l *listed) {
	ips, err := net.DefaultResolver.LookupHost(f.ctx, l.host)
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.announce()
	l.lookingUp, l.lookedUpAt = false, time.Now()
	if err != nil {
		l.failure = "its name cannot be looked up (" + err.Error() + ")"
		return
	}
	slices.Sort(ips)
	ips = slices.Compact(ips)
	before := map[string]*server{}
	for _, s := range l.servers {
		before[s.address] = s
	}
	l.servers = nil
	for _, ip := range ips[:min(len(ips), maxServers)] {
		s := before[net.JoinHostPort(ip, l.port)]
		if s == nil {
			s = newServer(f, l.name, ip)
		}
		delete(before, s.address)
		l.servers = append(l.servers, s)
	}
	for _, s := range before {
		s.remove()
	}
}

// awaitsLookup says whether a name that has no address yet is being looked up.
func (f *failover) awaitsLookup(fallback bool) bool {
	return slices.ContainsFunc(f.listed, func(l *listed) bool {
		return l.fallback == fallback && l.lookingUp && len(l.servers) == 0
	})
}
