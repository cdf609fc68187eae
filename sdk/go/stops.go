package ticketd

import (
	"sync"
	"time"
)

const jump = 10 * time.Second

// stopCounter counts the times that this process was stopped, if it is asked every second or so.
// A process whose clocks have jumped may be one of several that run from one image of its memory.
type stopCounter struct {
	mu    sync.Mutex
	last  time.Time
	stops int
}

func newStopCounter() *stopCounter { return &stopCounter{last: time.Now()} }

func (s *stopCounter) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	monotonic, wall := now.Sub(s.last), now.Round(0).Sub(s.last.Round(0))
	if max(monotonic.Abs(), wall.Abs()) > jump {
		s.stops++
	}
	s.last = now
	return s.stops
}

// tickUntil keeps being idle from looking like being stopped.
func (s *stopCounter) tickUntil(closed <-chan struct{}) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
			s.count()
		case <-closed:
			return
		}
	}
}
