package ticketd

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	pb "ticketd/sdk/go/ticketdv1"
)

const (
	// minSize is the fewest IDs to hold, and the most before a server has said how large the
	// range is.
	minSize      = 100
	ahead        = 10 * time.Second
	minRateSpan  = 100 * time.Millisecond
	rateHalfLife = 10 * time.Second
	firstPause   = 100 * time.Millisecond
	forever      = 100 * 365 * 24 * time.Hour
)

// refillPlan says when a cache refills, and with how many IDs.
type refillPlan struct {
	maxSize   int
	maxCached int // The server's limit.
	target    int
	lowSize   int // A refill is due once the cache holds no more than this.

	maxCount     int // What the sequence or a quota gives at once.
	fittingCount int // Halved by each refill too large for what is left of the range or the quota.

	maxAge  time.Duration
	agingAt time.Time
	retryAt time.Time
	pause   time.Duration

	rate        float64
	sampledUsed int64
	sampledAt   time.Time
}

func newRefillPlan(maxSize int, now time.Time) refillPlan {
	return refillPlan{
		maxSize: maxSize, maxCached: minSize, maxCount: maxCount, fittingCount: maxCount,
		maxAge: forever, agingAt: now.Add(forever), pause: firstPause, sampledAt: now,
	}
}

func (p *refillPlan) isDue(held int, now time.Time) bool {
	return !now.Before(p.retryAt) && (held <= p.lowSize || now.After(p.agingAt))
}

// begin returns how many IDs to ask for.
func (p *refillPlan) begin(used int64, held, waiting int, now time.Time) int {
	wanted := p.sampleRate(used, now) * min(ahead, p.maxAge/2).Seconds()
	most := min(p.maxSize, p.maxCached)
	p.target = int(min(float64(most), max(minSize, math.Ceil(wanted))))
	if now.After(p.agingAt) {
		held = 0
	}
	topUp := min(most-held, max(p.target-held, p.target/2))
	return max(1, min(topUp+waiting, p.maxCount, p.fittingCount))
}

func (p *refillPlan) succeeded(response *pb.NextBlocksResponse, now time.Time) {
	p.maxCached = p.maxSize
	if response.MaxCached != nil {
		p.maxCached = max(1, int(*response.MaxCached))
	}
	p.fittingCount = min(maxCount, 2*p.fittingCount)
	p.maxAge = cmp.Or(time.Duration(response.MaxAgeMs)*time.Millisecond, forever)
	p.lowSize = min(p.target, p.maxCached) / 2
	p.agingAt = now.Add(p.maxAge / 2)
	p.pause, p.retryAt = firstPause, time.Time{}
}

// refused says whether to ask again, and after what pause.
func (p *refillPlan) refused(err *Error, count int, now time.Time) (time.Duration, bool) {
	switch {
	case err.MaxCount > 0 && err.MaxCount < count:
		// That many take a whole second, which is all of a Snowflake ID's time in a cache.
		p.maxCount = max(1, err.MaxCount/2)
		return 0, true
	case err.Reason == ReasonQuotaExceeded:
		p.fittingCount = max(1, count/2)
		return cmp.Or(err.RetryAfter, firstPause), true
	case err.Reason == ReasonSequenceExhausted && count > 1:
		p.fittingCount = count / 2
		return 0, true
	}
	p.retryAt = now.Add(jitter(p.pause))
	p.pause = min(time.Second, 2*p.pause)
	return 0, false
}

// sampleRate rises at once and falls slowly: running dry costs a wait, and a surplus only a gap.
func (p *refillPlan) sampleRate(used int64, now time.Time) float64 {
	span := now.Sub(p.sampledAt)
	recent := float64(used-p.sampledUsed) / max(span, minRateSpan).Seconds()
	rate := max(recent, p.rate*math.Exp2(-span.Seconds()/rateHalfLife.Seconds()))
	if span >= minRateSpan {
		p.rate, p.sampledUsed, p.sampledAt = rate, used, now
	}
	return rate
}

// jitter keeps a fleet from retrying in step.
func jitter(pause time.Duration) time.Duration { return pause/2 + rand.N(pause/2) }
