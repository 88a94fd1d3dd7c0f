package leader

import (
	"context"
	"log/slog"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/state"
)

const (
	mirrorTick = time.Second
	// failInConsulTimeout bounds one attempt. The next goes on with the nodes that are left.
	failInConsulTimeout = time.Minute
)

// MirrorWatch is the duty that fails mirrored health, on both sides, once nothing refreshes it.
type MirrorWatch struct {
	Store    *state.Store
	Proposer state.Proposer
	Logger   *slog.Logger
	// FailInConsul gives the mirror's nodes in Consul a critical check.
	FailInConsul func(context.Context, model.ConsulAccess) error
}

// Run implements Duty.
func (w MirrorWatch) Run(ctx context.Context) {
	began := time.Now()
	var failedInConsul time.Time // the Refreshed for which that has been done
	var last *model.Mirror
	for pace.Tick(ctx, mirrorTick) {
		mirror := w.Store.Snapshot().Mirror()
		if mirror != nil {
			last = mirror
		} else if last != nil {
			// A forced finish, or a restore, may have left the mirror's nodes in a Consul that still runs.
			if last.Consul != nil {
				_ = w.failInConsul(ctx, *last.Consul) // most often Consul is gone
			}
			last = nil
		}
		// A mirror cannot report while there is no leader, so it gets time to catch up.
		if !mirror.Overdue(time.Now()) || time.Since(began) < min(mirror.StaleAfter, 2*model.MirrorLease) {
			continue
		}
		if !mirror.Stale {
			w.Logger.Warn("nothing refreshes the health that was copied from Consul, so it turns critical", "refreshed", mirror.Refreshed)
			if _, err := state.FailStaleHealth.Submit(ctx, w.Proposer, struct{}{}); err != nil {
				pauseAfter(ctx, w.Logger, "could not fail mirrored health", err)
			}
			continue
		}
		if mirror.Consul == nil || failedInConsul.Equal(mirror.Refreshed) {
			continue
		}
		if err := w.failInConsul(ctx, *mirror.Consul); err == nil {
			failedInConsul = mirror.Refreshed
		} else if pace.Sleep(ctx, model.MirrorLease) {
			w.Logger.Warn("could not fail mirrored health in Consul", "error", err)
		}
	}
}

func (w MirrorWatch) failInConsul(ctx context.Context, access model.ConsulAccess) error {
	ctx, cancel := context.WithTimeout(ctx, failInConsulTimeout)
	defer cancel()
	return w.FailInConsul(ctx, access)
}
