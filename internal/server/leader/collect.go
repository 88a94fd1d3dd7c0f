package leader

import (
	"context"
	"log/slog"
	"time"

	"muster/internal/state"
)

// collectInterval is the time between collections. Each removes what was already there
// at the one before, so a tombstone lives for one to two intervals. Collecting raises
// the index of every empty result, so it is not done often.
const collectInterval = 5 * time.Minute

// Collect is the duty that clears the state of old tombstones, lapsed lock delays
// and callers that have gone.
func Collect(store *state.Store, proposer state.Proposer, log *slog.Logger) Duty {
	// These are kept between leaderships. Otherwise frequent elections would put off
	// collecting for ever.
	var lastIndex uint64
	var due time.Time
	return func(ctx context.Context) {
		for {
			select {
			case <-time.After(time.Until(due)):
			case <-ctx.Done():
				return
			}
			through := lastIndex
			lastIndex, due = store.Snapshot().LastIndex(), time.Now().Add(collectInterval)
			if !store.Snapshot().Collectable(through, time.Now()) {
				continue
			}
			if _, err := state.Collect.Submit(ctx, proposer, through); err != nil {
				pauseAfter(ctx, log, "could not collect tombstones", err)
			}
		}
	}
}
