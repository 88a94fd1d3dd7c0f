package leader

import (
	"context"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/state"
)

// InstallACLs returns the duty of a primary datacenter that adds the built-in
// policies, the anonymous token, and a management token if it has a secret for one.
// It does so again after a restore.
func InstallACLs(store *state.Store, proposer state.Proposer, management string, log *slog.Logger) Duty {
	return func(ctx context.Context) {
		restored := store.Watch(state.Topic{}) // no command touches this topic
		defer restored.Close()
		for ctx.Err() == nil {
			_, err := state.InstallBuiltins.Submit(ctx, proposer, state.Builtins{
				Policies:   acl.BuiltinPolicies(),
				Management: state.Credentials{AccessorID: uuid.NewString(), SecretID: management},
			})
			if err != nil {
				pauseAfter(ctx, log, "could not set up the ACL system", err)
				continue
			}
			select {
			case <-restored.C:
			case <-ctx.Done():
			}
		}
	}
}

// ExpireTokens returns the duty that deletes expired tokens. They have stopped
// working by then without its help.
func ExpireTokens(store *state.Store, proposer state.Proposer, log *slog.Logger) Duty {
	return func(ctx context.Context) {
		for {
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return
			}
			for ctx.Err() == nil && len(store.Snapshot().ExpiredTokens(time.Now())) > 0 {
				if _, err := state.ExpireTokens.Submit(ctx, proposer, struct{}{}); err != nil {
					pauseAfter(ctx, log, "could not delete expired tokens", err)
				}
			}
		}
	}
}
