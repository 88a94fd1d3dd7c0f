package pace

import (
	"context"
	"time"
)

// UntilTick returns the time until the clock reaches the next multiple of period. Waking a
// sleeping process costs far more than a quick poll does, so loops that poll wait for ticks
// and wake together. Clients' requests should not: a server would get them all at once.
func UntilTick(period time.Duration) time.Duration {
	now := time.Now()
	return period - now.Sub(now.Truncate(period))
}

// Tick is Sleep until the next multiple of period.
func Tick(ctx context.Context, period time.Duration) bool { return Sleep(ctx, UntilTick(period)) }
