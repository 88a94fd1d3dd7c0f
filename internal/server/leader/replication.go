package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
	"muster/internal/view"
)

const (
	// replicationWait is how long the primary holds a request, and so about how old
	// LastSuccess gets and how soon a new token is used.
	replicationWait  = 30 * time.Second
	replicationRetry = time.Second
	// replicationPace gathers a burst of changes into one entry.
	replicationPace = 50 * time.Millisecond
)

var errNoReplicationToken = errors.New("there is no replication token: set acl.tokens.replication, or run `muster acl set-agent-token replication`")

// Replication is what a secondary datacenter's leader needs to copy from the primary.
type Replication struct {
	Store    *state.Store
	Proposer state.Proposer
	Router   view.Sender
	Primary  string
	ACLs     bool // ACLs are on, so Token must give a token
	Token    func() string
	Logger   *slog.Logger
}

// RecordDuties returns a duty for each collection that has declared a feed.
func (r Replication) RecordDuties() (duties []Duty) {
	for _, feed := range op.RecordFeeds() {
		if r.ACLs || !feed.NeedsACLs {
			duties = append(duties, newReplicator(r, feed).Run)
		}
	}
	return duties
}

// A replicator keeps this datacenter's copy of one feed up to date.
type replicator[Q, R any] struct {
	Replication
	feed op.Feed[Q, R]

	mu     sync.Mutex
	status model.ReplicationStatus
}

func newReplicator[Q, R any](r Replication, feed op.Feed[Q, R]) *replicator[Q, R] {
	return &replicator[Q, R]{Replication: r, feed: feed}
}

// Status says how replication has gone while this server led.
func (r *replicator[Q, R]) Status() model.ReplicationStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.status
	status.Enabled, status.SourceDatacenter = true, r.Primary
	return status
}

func (r *replicator[Q, R]) updateStatus(change func(*model.ReplicationStatus)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

// Run is the duty. It compares everything once, and then follows the changes.
func (r *replicator[Q, R]) Run(ctx context.Context) {
	r.updateStatus(func(s *model.ReplicationStatus) { *s = model.ReplicationStatus{Running: true} })
	defer r.updateStatus(func(s *model.ReplicationStatus) { s.Running = false })
	var have rpc.Version
	var history string
	var level int
	var lastErr error
	for {
		// A restore replaces the copy, and a lower level could not hold all of it.
		if now := r.Store.Snapshot(); now.History() != history || now.Level() != level {
			have, history, level = rpc.Version{}, now.History(), now.Level()
		}
		// After a failure the request does not block, so that the status recovers at once.
		next, err := r.follow(ctx, have, lastErr == nil)
		if ctx.Err() != nil {
			return
		}
		pause := replicationPace
		if err == nil {
			have = next
			r.succeeded(have.Index, lastErr)
		} else {
			pause = replicationRetry
			r.failed(err, lastErr)
		}
		lastErr = err
		if !pace.Sleep(ctx, pause) {
			return
		}
	}
}

// follow stores what the primary has beyond a version, first waiting for it if asked.
func (r *replicator[Q, R]) follow(ctx context.Context, have rpc.Version, block bool) (rpc.Version, error) {
	if r.ACLs && r.Token() == "" {
		return have, errNoReplicationToken
	}
	var wait time.Duration
	if block {
		wait = replicationWait
	}
	follower := view.Follower[Q, R]{Router: r.Router, Read: r.feed.Read, Request: r.feed.Request, Datacenter: r.Primary, Token: r.Token}
	update, err := follower.Poll(ctx, have, wait)
	if err != nil || update.Unchanged {
		return update.Version, err
	}
	if err := r.feed.Store(ctx, r.Proposer, r.Store.Snapshot(), update.Value, !update.Delta); err != nil {
		return have, err
	}
	return update.Version, nil
}

// failed records a failure, and logs it unless it repeats the last one.
func (r *replicator[Q, R]) failed(err, lastErr error) {
	now := time.Now().UTC().Truncate(time.Second)
	r.updateStatus(func(s *model.ReplicationStatus) {
		s.LastError, s.LastErrorMessage = now, err.Error()
		if !s.Failing() { // the clock was set back
			s.LastSuccess = now
		}
	})
	if lastErr == nil || lastErr.Error() != err.Error() {
		r.Logger.Warn("cannot copy "+r.feed.What+" from the primary datacenter", "primary", r.Primary, "error", err)
	}
}

// succeeded records that the copy has reached an index of the primary.
func (r *replicator[Q, R]) succeeded(index uint64, lastErr error) {
	now := time.Now().UTC().Truncate(time.Second)
	r.updateStatus(func(s *model.ReplicationStatus) {
		s.LastSuccess, s.ReplicatedIndex = now, index
		if s.Failing() { // the clock was set back
			s.LastError = now.Add(-time.Second)
		}
	})
	if lastErr != nil {
		r.Logger.Info("caught up with the primary datacenter's "+r.feed.What, "primary", r.Primary)
	}
}
