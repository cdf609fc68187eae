package ticketd

import (
	"sync/atomic"
	"time"
)

// lot is the IDs first, first+step and so on, count of them.
type lot struct {
	first, step int64
	count       int
	expiresAt   time.Time
}

// run is a lot that goroutines take from without a lock.
type run struct {
	lot
	taken atomic.Int64 // It overshoots once the run is empty.
}

func (r *run) take() (int64, bool) {
	at := r.taken.Add(1) - 1
	return r.first + at*r.step, at < int64(r.count)
}

func (r *run) left() int { return int(max(0, int64(r.count)-r.taken.Load())) }

// lots are the IDs of a cache, first in, first out. They stay blocks, so they cost no memory.
type lots struct {
	run       *run
	queue     []lot
	queued    int
	putInRuns int64
}

func (l *lots) held() int   { return l.queued + l.run.left() }
func (l *lots) used() int64 { return l.putInRuns - int64(l.run.left()) }

func (l *lots) add(one lot) {
	l.queue = append(l.queue, one)
	l.queued += one.count
}

func (l *lots) take(lowSize int, now time.Time) (int64, bool) {
	if now.After(l.run.expiresAt) {
		l.dropRun()
	}
	for {
		if id, ok := l.run.take(); ok {
			return id, true
		}
		if !l.startRun(lowSize, now) {
			return 0, false
		}
	}
}

// startRun makes a run that ends where a refill falls due.
func (l *lots) startRun(lowSize int, now time.Time) bool {
	for len(l.queue) > 0 && (l.queue[0].count == 0 || now.After(l.queue[0].expiresAt)) {
		l.queued -= l.queue[0].count
		l.queue = l.queue[1:]
	}
	if len(l.queue) == 0 {
		return false
	}
	head := &l.queue[0]
	count := min(head.count, max(1, l.queued-lowSize, l.queued/16))
	l.run = &run{lot: lot{head.first, head.step, count, head.expiresAt}}
	head.first += int64(count) * head.step
	head.count -= count
	l.queued -= count
	l.putInRuns += int64(count)
	return true
}

func (l *lots) dropRun() {
	l.putInRuns = l.used()
	l.run.taken.Add(int64(l.run.count))
}

func (l *lots) dropAll() {
	l.dropRun()
	l.queue, l.queued = nil, 0
}
