package consensus

import (
	"sync/atomic"
	"time"
)

// A leaderClock stamps entries with the wall clock, and notices when that was set.
type leaderClock struct{ last atomic.Pointer[time.Time] }

func (c *leaderClock) reset() { c.last.Store(new(time.Now())) }

// read returns the time, and how far the wall clock has moved against the monotonic
// one since the last reading.
func (c *leaderClock) read() (now time.Time, step time.Duration) {
	now = time.Now()
	if last := c.last.Swap(&now); last != nil {
		step = now.Round(0).Sub(last.Round(0)) - now.Sub(*last)
	}
	return now, step
}
