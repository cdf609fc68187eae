package ticketd

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestGoroutinesNeverGetTheSameID(t *testing.T) {
	client := NewFake(map[string]FakeSequence{"orders": {}})
	defer client.Close()
	ids := client.PrefetchAtMost("orders", 3000)
	taken := make([]int64, 160_000)
	var takers sync.WaitGroup
	for share := range slices.Chunk(taken, 20_000) {
		takers.Go(func() {
			for at := range share {
				share[at] = mustNext(t, ids)
			}
		})
	}
	takers.Wait()
	slices.Sort(taken)
	for at, id := range taken {
		if id != int64(at+1) {
			t.Fatalf("ID %d is at %d", id, at+1)
		}
	}
}

func TestPrefetchStartsSmallAndGrowsWithUse(t *testing.T) {
	server := startMock(t, serveWell)
	ids := server.connect(t).Prefetch("orders")
	for range 200_000 {
		mustNext(t, ids)
	}
	if counts := server.requests(); counts[0] > 101 || len(counts) >= 50 {
		t.Errorf("it asked for %v", counts)
	}
}

func TestJumpOfTheWallClockDropsTheCache(t *testing.T) {
	for step, kept := range map[time.Duration]bool{11: false, -11: false, 3: true, -3: true} {
		client := startMock(t, serveWell).connect(t)
		ids := client.Prefetch("orders")
		mustNext(t, ids)
		last := mustNext(t, ids)

		// Go reads the clock from the kernel, so it is the readings so far that move.
		back, old := -step*time.Second, ids.lease.Load()
		ids.lease.Store(&lease{old.run, old.since + int64(back), old.until + int64(back)})
		client.stops.mu.Lock()
		client.stops.last = client.stops.last.Round(0).Add(back)
		client.stops.mu.Unlock()

		if id := mustNext(t, ids); (id == last+1) != kept {
			t.Errorf("after a step of %d s, %d follows %d", step, id, last)
		}
	}
}

func TestOneCallersDeadlineDoesNotEndTheRefill(t *testing.T) {
	answer := make(chan bool)
	server := startMock(t, func(context.Context) (string, error) { <-answer; return "ours", nil })
	ids := server.connect(t).Prefetch("orders")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := ids.Next(ctx); Reason(err) != ReasonTimeout || !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
	close(answer)
	if id := mustNext(t, ids); id != 1 {
		t.Errorf("got %d", id)
	}
}
