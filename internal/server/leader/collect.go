package leader

import (
	"context"
	"log/slog"
	"time"

	"muster/internal/state"
)

// collectInterval is the least that a tombstone lives, and half of the most.
// Collecting one raises the index of every empty result, so it is not done often.
const collectInterval = 5 * time.Minute

// Collect is the duty that clears the state of old tombstones, lapsed lock delays
// and callers that have gone.
func Collect(store *state.Store, proposer state.Proposer, log *slog.Logger) Duty {
	// These outlive a leadership, or a lead that moved often would put collecting off for ever.
	var noted uint64
	var due time.Time
	return func(ctx context.Context) {
		for {
			select {
			case <-time.After(time.Until(due)):
			case <-ctx.Done():
				return
			}
			through := noted
			noted, due = store.Snapshot().LastIndex(), time.Now().Add(collectInterval)
			if !store.Snapshot().Collectable(through, time.Now()) {
				continue
			}
			if _, err := state.Collect.Submit(ctx, proposer, through); err != nil {
				pauseAfter(ctx, log, "could not collect tombstones", err)
			}
		}
	}
}
