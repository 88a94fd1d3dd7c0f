package leader

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/model"
	"muster/internal/state"
)

const (
	// expirySlack gathers sessions that expire close together into one entry.
	expirySlack = 100 * time.Millisecond
	// maxExpiryBatch bounds the size of that entry.
	maxExpiryBatch = 1000
)

// SessionExpiry ends the sessions that are not renewed in time.
//
// Deadlines live only in the leader's memory, so a renewal writes nothing. A new
// leader gives every session its whole lifetime again: one may end late, never early.
type SessionExpiry struct {
	Store    *state.Store
	Proposer state.Proposer
	Logger   *slog.Logger

	mu sync.Mutex
	// deadlines belongs to the latest Run. The zero time marks a session whose
	// end has been proposed.
	deadlines map[string]time.Time
}

// Renew restarts a session's TTL, and reports false if it has already run out.
func (e *SessionExpiry) Renew(session *model.Session) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	deadline, known := e.deadlines[session.ID]
	if !known {
		return true // it has no TTL, or Run has yet to start it
	}
	if deadline.IsZero() {
		return false
	}
	e.deadlines[session.ID] = time.Now().Add(session.Lifetime())
	return true
}

// Run expires sessions until ctx, which is one leadership, ends.
func (e *SessionExpiry) Run(ctx context.Context) {
	watch := e.Store.Watch(state.SessionsTopic())
	defer watch.Close()
	run := &expiryRun{SessionExpiry: e, ownDeadlines: map[string]time.Time{}}
	e.mu.Lock()
	e.deadlines = run.ownDeadlines
	e.mu.Unlock()
	defer run.clearDeadlines()

	for {
		run.track(e.Store.Snapshot())
		var due <-chan time.Time
		if !run.next.IsZero() {
			due = time.After(time.Until(run.next) + expirySlack)
		}
		select {
		case <-watch.C:
		case <-due:
			run.expire(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// expiryRun is the state of one Run, which may overlap with the next.
type expiryRun struct {
	*SessionExpiry
	ownDeadlines map[string]time.Time // deadlines, guarded by mu
	history      string
	seen         uint64    // the sessions created up to this index are in ownDeadlines
	next         time.Time // no deadline is earlier; zero if there is none
}

func (r *expiryRun) clearDeadlines() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.ownDeadlines)
}

// track starts the TTLs of new sessions, and of all that a restore brought back.
func (r *expiryRun) track(s *state.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.History() != r.history {
		clear(r.ownDeadlines)
		r.history, r.seen = s.History(), 0
	}
	for session := range s.TimedSessions(r.seen) {
		r.ownDeadlines[session.ID] = time.Now().Add(session.Lifetime())
		r.wakeBy(r.ownDeadlines[session.ID])
	}
	r.seen = s.LastIndex()
	// Ended sessions are swept out only once they are most of the map, which keeps the
	// cost per session constant.
	if len(r.ownDeadlines) > 2*s.CountTimedSessions() {
		maps.DeleteFunc(r.ownDeadlines, func(id string, _ time.Time) bool { return s.Session(id) == nil })
	}
}

func (r *expiryRun) wakeBy(deadline time.Time) {
	if r.next.IsZero() || deadline.Before(r.next) {
		r.next = deadline
	}
}

func (r *expiryRun) expire(ctx context.Context) {
	for ids := range slices.Chunk(r.overdue(r.Store.Snapshot()), maxExpiryBatch) {
		if _, err := state.ExpireSessions.Submit(ctx, r.Proposer, ids); err != nil {
			if ctx.Err() == nil {
				r.Logger.Warn("could not end expired sessions; trying again", "error", err)
			}
			r.wakeBy(time.Now().Add(time.Second))
			return
		}
		metrics.IncrCounter([]string{"session_ttl", "expired"}, float32(len(ids)))
	}
}

// overdue returns the sessions to end, and marks them under the lock that Renew takes.
// A renewal therefore either comes first and saves the session, or fails: none succeeds
// for a session whose end has been proposed.
func (r *expiryRun) overdue(s *state.Snapshot) (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.next = time.Time{}
	for id, deadline := range r.ownDeadlines {
		switch {
		case deadline.After(now):
			r.wakeBy(deadline)
		case s.Session(id) == nil:
			delete(r.ownDeadlines, id)
		default:
			r.ownDeadlines[id] = time.Time{}
			ids = append(ids, id)
		}
	}
	return ids
}
