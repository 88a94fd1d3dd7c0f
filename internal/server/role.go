package server

import (
	"context"
	"sync"
	"time"

	"muster/internal/lib/pace"
)

// rolePoll is how often the role is looked at on behalf of all blocked queries.
const rolePoll = 250 * time.Millisecond

// A roleWatch tells blocked queries that this server stopped leading, lost or
// found its leader, or can no longer answer.
type roleWatch struct {
	mu     sync.Mutex
	signal chan struct{}
	reads  map[*blockedRead]struct{}

	// See leaderKnownLately.
	leaderLost   time.Time
	electionWait time.Duration
}

// changed returns a channel that is closed at the next announcement.
func (w *roleWatch) changed() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.signal
}

// add is changed for a read that must also be woken then.
func (w *roleWatch) add(read *blockedRead) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reads[read] = struct{}{}
	return w.signal
}

func (w *roleWatch) remove(read *blockedRead) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.reads, read)
}

func (w *roleWatch) announce() {
	w.mu.Lock()
	old, reads := w.signal, w.reads
	w.signal, w.reads = make(chan struct{}), map[*blockedRead]struct{}{}
	w.mu.Unlock()
	if old != nil {
		close(old)
	}
	for read := range reads {
		read.wake()
	}
}

// Run releases blocked queries whenever this server's role changes, until ctx ends.
func (s *Server) Run(ctx context.Context) {
	// Queries may block before the first poll. Starting as a leader makes that poll
	// release them if the role has changed since.
	wasLeading, wasKnown := true, true
	for pace.Tick(ctx, rolePoll) {
		leading := s.Log.Leading()
		known := s.leaderKnownLately()
		// No query should be blocked on such a server, so every poll releases them.
		unfit := s.Log.Behind() || s.Log.Refusal() != nil
		if wasLeading && !leading || wasKnown != known || unfit {
			s.role.announce()
		}
		wasLeading, wasKnown = leading, known
	}
}

// A follower that has lost its leader keeps its blocked queries for releaseCost each, up to
// maxElectionWait. Releasing a fleet's queries, and again when the leader is found, would take
// longer than the election and slow it down.
const (
	releaseCost     = 500 * time.Microsecond
	maxElectionWait = 2500 * time.Millisecond
)

// leaderKnownLately is for Run alone.
func (s *Server) leaderKnownLately() bool {
	if _, known := s.Log.Leader(); known {
		s.role.leaderLost = time.Time{}
		return true
	}
	if s.role.leaderLost.IsZero() {
		s.role.leaderLost = time.Now()
		s.role.electionWait = min(time.Duration(s.BlockedQueries())*releaseCost, maxElectionWait).Truncate(rolePoll)
	}
	return time.Since(s.role.leaderLost) < s.role.electionWait
}
