package leader

import (
	"context"
	"log/slog"
	"time"

	"muster/internal/state"
)

// expiryTick is the longest time between two entries while anything has a deadline. A new
// leader does not count the time since the last entry, so this bounds the delay that an
// election adds.
const expiryTick = 10 * time.Second

// Expiry is the duty that ends what has a stored deadline.
type Expiry struct {
	Store    *state.Store
	Proposer state.Proposer
	Logger   *slog.Logger
}

// Keys deletes keys whose time to live is over.
func (e Expiry) Keys(ctx context.Context) {
	e.run(ctx, state.KeyExpiryTopic(), (*state.Snapshot).NextKeyExpiry, state.ExpireKeys)
}

// Drains lifts drains whose time is over.
func (e Expiry) Drains(ctx context.Context) {
	e.run(ctx, state.DrainsTopic(), (*state.Snapshot).NextDrainExpiry, state.ExpireDrains)
}

// run proposes expire at each deadline. The command decides what is due, so proposing it early does no harm.
func (e Expiry) run(ctx context.Context, topic state.Topic, next func(*state.Snapshot) (time.Time, bool), expire state.Command[struct{}, struct{}]) {
	watch := e.Store.Watch(topic)
	defer watch.Close()
	proposed := time.Now()
	for {
		var due <-chan time.Time
		if deadline, found := next(e.Store.Snapshot()); found {
			due = time.After(min(time.Until(deadline)+expirySlack, expiryTick-time.Since(proposed)))
		}
		select {
		case <-watch.C:
		case <-due:
			proposed = time.Now()
			if _, err := expire.Submit(ctx, e.Proposer, struct{}{}); err != nil {
				pauseAfter(ctx, e.Logger, "could not end what has expired", err)
			}
		case <-ctx.Done():
			return
		}
	}
}
