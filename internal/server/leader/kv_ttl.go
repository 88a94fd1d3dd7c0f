package leader

import (
	"context"
	"log/slog"
	"time"

	"muster/internal/state"
)

// expiryTick is the longest time between two entries while any key has a time to live. A
// new leader does not count the time since the last entry, so this bounds the delay that
// an election adds.
const expiryTick = 10 * time.Second

// ExpireKeys is the duty that deletes keys whose time to live is over. The command decides
// which those are, so proposing it early does no harm.
func ExpireKeys(store *state.Store, proposer state.Proposer, log *slog.Logger) Duty {
	return func(ctx context.Context) {
		watch := store.Watch(state.KeyExpiryTopic())
		defer watch.Close()
		proposed := time.Now()
		for {
			var due <-chan time.Time
			if next, found := store.Snapshot().NextKeyExpiry(); found {
				due = time.After(min(time.Until(next)+expirySlack, expiryTick-time.Since(proposed)))
			}
			select {
			case <-watch.C:
			case <-due:
				proposed = time.Now()
				if _, err := state.ExpireKeys.Submit(ctx, proposer, struct{}{}); err != nil {
					pauseAfter(ctx, log, "could not expire keys", err)
				}
			case <-ctx.Done():
				return
			}
		}
	}
}
