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
	term := &expiryTerm{SessionExpiry: e, own: map[string]time.Time{}}
	e.mu.Lock()
	e.deadlines = term.own
	e.mu.Unlock()
	defer term.forget()

	for {
		term.track(e.Store.Snapshot())
		var due <-chan time.Time
		if !term.next.IsZero() {
			due = time.After(time.Until(term.next) + expirySlack)
		}
		select {
		case <-watch.C:
		case <-due:
			term.expire(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// expiryTerm is the state of one Run, which may overlap with the next.
type expiryTerm struct {
	*SessionExpiry
	own     map[string]time.Time // deadlines, guarded by mu
	history string
	seen    uint64    // the sessions created up to this index are in own
	next    time.Time // no deadline is earlier; zero if there is none
}

func (t *expiryTerm) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.own)
}

// track starts the TTLs of new sessions, and of all that a restore brought back.
func (t *expiryTerm) track(s *state.Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.History() != t.history {
		clear(t.own)
		t.history, t.seen = s.History(), 0
	}
	for session := range s.TimedSessions(t.seen) {
		t.own[session.ID] = time.Now().Add(session.Lifetime())
		t.wakeBy(t.own[session.ID])
	}
	t.seen = s.LastIndex()
	// Looking for ended sessions only once they are most of the map keeps the cost per session constant.
	if len(t.own) > 2*s.CountTimedSessions() {
		maps.DeleteFunc(t.own, func(id string, _ time.Time) bool { return s.Session(id) == nil })
	}
}

func (t *expiryTerm) wakeBy(deadline time.Time) {
	if t.next.IsZero() || deadline.Before(t.next) {
		t.next = deadline
	}
}

func (t *expiryTerm) expire(ctx context.Context) {
	for ids := range slices.Chunk(t.overdue(t.Store.Snapshot()), maxExpiryBatch) {
		if _, err := state.ExpireSessions.Submit(ctx, t.Proposer, ids); err != nil {
			if ctx.Err() == nil {
				t.Logger.Warn("could not end expired sessions; trying again", "error", err)
			}
			t.wakeBy(time.Now().Add(time.Second))
			return
		}
		metrics.IncrCounter([]string{"session_ttl", "expired"}, float32(len(ids)))
	}
}

// overdue returns the sessions to end, which can no longer be renewed.
func (t *expiryTerm) overdue(s *state.Snapshot) (ids []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.next = time.Time{}
	for id, deadline := range t.own {
		switch {
		case deadline.After(now):
			t.wakeBy(deadline)
		case s.Session(id) == nil:
			delete(t.own, id)
		default:
			t.own[id] = time.Time{}
			ids = append(ids, id)
		}
	}
	return ids
}
