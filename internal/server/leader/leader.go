// Package leader holds what a server does only while it leads: keeping nodes in line
// with gossip, expiring sessions, collecting tombstones, and the like. Each is a Duty.
//
// A duty starts from the replicated state, and needs nothing from the previous leader.
// It changes the state only by proposing commands through Raft, so a server that has
// lost the lead without knowing it can commit nothing.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// A Duty runs for one leadership, and returns soon after ctx ends.
type Duty func(ctx context.Context)

// Run runs the duties side by side, and returns once all have. A server that loses the
// lead and regains it at once therefore never runs two copies of a duty.
func Run(ctx context.Context, duties ...Duty) {
	var running sync.WaitGroup
	for _, duty := range duties {
		running.Go(func() { duty(ctx) })
	}
	running.Wait()
}

const retryPause = 100 * time.Millisecond

// pauseAfter keeps a duty whose write failed from spinning. A conflict or a lost
// lead is ordinary, and not logged.
func pauseAfter(ctx context.Context, log *slog.Logger, message string, err error) {
	if pace.Sleep(ctx, retryPause) && !errors.Is(err, model.ErrConflict) && !errors.Is(err, model.ErrNoLeader) {
		log.Warn(message, "error", err)
	}
}
