package peering

import (
	"context"
	"errors"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/state"
)

const (
	// goodbyeTimeout is how long a deleted peering keeps its name while the peer does not answer.
	goodbyeTimeout = 5 * time.Second
	// After that, the leader tries at each goodbyeInterval until goodbyeLife has passed.
	goodbyeInterval = 2 * time.Second
	goodbyeLife     = 72 * time.Hour
)

// finishDeleting tells a dialled peer of the deletion. A dialling peer hears of it when it dials again.
func (l *link) finishDeleting(ctx context.Context, peering *model.Peering) {
	if !peering.Dials {
		l.end(ctx)
		return
	}
	goodbye := state.PeeringWrite{Peering: *peering, Secrets: l.Store.Snapshot().PeeringSecrets(peering.Name)}
	trying, cancel := context.WithTimeout(ctx, goodbyeTimeout)
	defer cancel()
	for again := l.Disabled == nil; again; again = pace.Sleep(trying, 250*time.Millisecond) {
		if l.sayGoodbye(trying, goodbye) {
			l.end(ctx)
			return
		}
	}
	if _, err := state.PostponeGoodbye.Submit(ctx, l.Proposer, l.ref); err != nil {
		pace.Sleep(ctx, time.Second)
		return
	}
	l.Logger.Warn("could not tell the peer that the peering is deleted, and will try again", "peer", peering.Name)
}

// sayGoodbye reports whether the peer answered.
func (m *Manager) sayGoodbye(ctx context.Context, goodbye state.PeeringWrite) bool {
	c, _, err := m.dial(ctx, &goodbye.Peering, goodbye.Secrets, toEnd)
	if err == nil {
		c.close()
	}
	_, answered := errors.AsType[*refusal](err)
	return answered
}

// repeatGoodbyes tells peers of the deletions that they missed, until ctx ends.
func (m *Manager) repeatGoodbyes(ctx context.Context) {
	for pace.Tick(ctx, goodbyeInterval) {
		var round sync.WaitGroup
		for _, goodbye := range m.Store.Snapshot().Goodbyes() {
			round.Go(func() {
				trying, cancel := context.WithTimeout(ctx, silenceTimeout)
				defer cancel()
				if time.Since(goodbye.Peering.DeletedAt) > goodbyeLife || m.Disabled == nil && m.sayGoodbye(trying, goodbye) {
					_, _ = state.ForgetGoodbye.Submit(ctx, m.Proposer, goodbye.Peering.ID) // or in the next round
				}
			})
		}
		round.Wait()
	}
}
