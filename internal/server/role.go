package server

import (
	"context"
	"sync/atomic"
	"time"
)

// rolePoll is how often the role is looked at on behalf of all blocked queries.
const rolePoll = 100 * time.Millisecond

// A roleWatch tells blocked queries that this server stopped leading, lost or
// found its leader, or can no longer answer.
type roleWatch struct{ signal atomic.Pointer[chan struct{}] }

func (w *roleWatch) changed() <-chan struct{} { return *w.signal.Load() }

func (w *roleWatch) announce() {
	next := make(chan struct{})
	old := w.signal.Swap(&next)
	if old != nil {
		close(*old)
	}
}

// Run releases blocked queries whenever this server's role changes, until ctx ends.
func (s *Server) Run(ctx context.Context) {
	ticker := time.NewTicker(rolePoll)
	defer ticker.Stop()
	// Queries may block before the first poll. Starting as a leader makes that poll
	// release them if the role has changed since.
	wasLeading, wasKnown := true, true
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		leading := s.Log.Leading()
		_, known := s.Log.Leader()
		// No query should be blocked on such a server, so every poll releases them.
		unfit := s.Log.Behind() || s.Log.Refusal() != nil
		if wasLeading && !leading || wasKnown != known || unfit {
			s.role.announce()
		}
		wasLeading, wasKnown = leading, known
	}
}
