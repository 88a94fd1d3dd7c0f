package consensus

import (
	"sync/atomic"
	"time"
)

// A leaderClock gives the time for new entries, and detects steps of the wall clock.
type leaderClock struct{ last atomic.Pointer[time.Time] }

// start begins to look for steps. Until it is called, none is reported.
func (c *leaderClock) start() { c.last.Store(new(time.Now())) }

// read returns the time, and how far the wall clock has moved against the monotonic
// one since the last reading.
func (c *leaderClock) read() (now time.Time, step time.Duration) {
	now = time.Now()
	last := c.last.Load()
	if last == nil || !c.last.CompareAndSwap(last, &now) {
		return now, 0
	}
	return now, now.Round(0).Sub(last.Round(0)) - now.Sub(*last)
}
