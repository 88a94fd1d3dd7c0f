package leader

import (
	"context"
	"log/slog"
	"time"

	"muster/internal/mesh/entry"
	"muster/internal/state"
)

// levelPause is how often a duty that waits for a format level looks again.
const levelPause = 100 * time.Millisecond

// KeepIntentionDefault returns the duty that stores the leader's default_intention_policy, so
// that every agent applies it. A stored "deny" outlasts a leader that has no setting: one
// server's forgotten line must not open the mesh.
func KeepIntentionDefault(store *state.Store, proposer state.Proposer, policy string, log *slog.Logger) Duty {
	return func(ctx context.Context) {
		changed := store.Watch(state.IntentionDefaultTopic()) // a restore signals too
		defer changed.Close()
		for ctx.Err() == nil {
			var again <-chan time.Time
			switch s := store.Snapshot(); {
			case s.IntentionDefault() == policy:
			case s.IntentionDefault() == entry.Deny && policy == "":
				log.Warn(`intentions still deny by default, as an earlier leader had it: set default_intention_policy to "deny" to agree, or to "allow"`)
			case s.Level() < 2:
				again = time.After(levelPause)
			default:
				if _, err := state.SetIntentionDefault.Submit(ctx, proposer, policy); err != nil {
					pauseAfter(ctx, log, "could not store the default intention policy", err)
					continue
				}
			}
			select {
			case <-changed.C:
			case <-again:
			case <-ctx.Done():
			}
		}
	}
}
