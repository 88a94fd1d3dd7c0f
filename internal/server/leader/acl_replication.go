package leader

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

const (
	// replicationWait is how long the primary holds a request, and so about how old
	// LastSuccess gets and how soon a new token is used.
	replicationWait  = 30 * time.Second
	replicationRetry = time.Second
	// replicationPace gathers a burst of changes into one entry.
	replicationPace = 50 * time.Millisecond
	// Policies can be large, so fewer of them share an entry.
	policiesPerEntry = 8
	recordsPerEntry  = 256
)

// Replicator is the duty of a secondary datacenter that copies the primary's
// policies and roles, and if asked its global tokens.
type Replicator struct {
	Store    *state.Store
	Proposer state.Proposer
	Router   interface {
		Do(context.Context, op.Info, rpc.Request) (rpc.Reply, error)
	}
	Primary string
	Tokens  bool
	Token   func() string
	Logger  *slog.Logger

	mu     sync.Mutex
	status model.ReplicationStatus
}

// Status says how replication has gone while this server led.
func (r *Replicator) Status() model.ReplicationStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.status
	status.Enabled, status.SourceDatacenter, status.ReplicationType = true, r.Primary, "policies"
	if r.Tokens {
		status.ReplicationType = "tokens"
	}
	return status
}

func (r *Replicator) note(change func(*model.ReplicationStatus)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

// Run compares everything once, and then follows the changes.
func (r *Replicator) Run(ctx context.Context) {
	r.note(func(s *model.ReplicationStatus) { *s = model.ReplicationStatus{Running: true} })
	defer r.note(func(s *model.ReplicationStatus) { s.Running = false })
	var have rpc.Version
	var history, failure string
	for {
		if now := r.Store.Snapshot().History(); now != history {
			have, history = rpc.Version{}, now // a restore has replaced the copy
		}
		next, err := r.follow(ctx, have, failure == "")
		if ctx.Err() != nil {
			return
		}
		pause := replicationPace
		if err == nil {
			have = next
		} else {
			pause = replicationRetry
		}
		failure = r.report(have.Index, err, failure)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// report logs only what differs from the last failure, and returns the new one.
func (r *Replicator) report(index uint64, err error, last string) string {
	now := time.Now().UTC().Truncate(time.Second)
	if err != nil {
		r.note(func(s *model.ReplicationStatus) {
			s.LastError, s.LastErrorMessage = now, err.Error()
			if !s.Failing() { // the clock was set back
				s.LastSuccess = now
			}
		})
		if err.Error() != last {
			r.Logger.Warn("cannot copy ACLs from the primary datacenter", "primary", r.Primary, "error", err)
		}
		return err.Error()
	}
	r.note(func(s *model.ReplicationStatus) {
		s.LastSuccess, s.ReplicatedIndex, s.ReplicatedRoleIndex = now, index, index
		if r.Tokens {
			s.ReplicatedTokenIndex = index
		}
		if s.Failing() { // the clock was set back
			s.LastError = now.Add(-time.Second)
		}
	})
	if last != "" {
		r.Logger.Info("caught up with the primary datacenter's ACLs", "primary", r.Primary)
	}
	return ""
}

// follow applies what the primary has beyond a version, first waiting for it if asked.
func (r *Replicator) follow(ctx context.Context, have rpc.Version, wait bool) (rpc.Version, error) {
	request := rpc.Request{Datacenter: r.Primary, Token: r.Token(), Have: have, Body: op.GlobalACLsRequest{Tokens: r.Tokens}}
	if request.Token == "" {
		return have, errors.New("there is no replication token: set acl.tokens.replication, or run `muster acl set-agent-token replication`")
	}
	if wait {
		request.Wait = replicationWait
	}
	reply, err := r.Router.Do(ctx, op.GlobalACLs.Info(), request)
	if err != nil || reply.Unchanged {
		return reply.Version, err
	}
	sent, err := op.Decode[model.ACLSet](reply.Body)
	if err != nil {
		return have, err
	}
	for _, part := range inParts(r.Store.Snapshot().ACLsToCopy(sent, !reply.Delta)) {
		if _, err := state.CopyACLs.Submit(ctx, r.Proposer, part); err != nil {
			return have, err
		}
	}
	return reply.Version, nil
}

// inParts splits a set into log entries, in an order in which no token works
// without a policy that restricts it.
func inParts(set model.ACLSet) (parts []model.ACLSet) {
	for part := range slices.Chunk(set.DeletedTokens, recordsPerEntry) {
		parts = append(parts, model.ACLSet{DeletedTokens: part})
	}
	for part := range slices.Chunk(set.Policies, policiesPerEntry) {
		parts = append(parts, model.ACLSet{Policies: part})
	}
	for part := range slices.Chunk(set.Roles, recordsPerEntry) {
		parts = append(parts, model.ACLSet{Roles: part})
	}
	for part := range slices.Chunk(set.Tokens, recordsPerEntry) {
		parts = append(parts, model.ACLSet{Tokens: part})
	}
	if len(set.DeletedRoles)+len(set.DeletedPolicies) > 0 {
		parts = append(parts, model.ACLSet{DeletedRoles: set.DeletedRoles, DeletedPolicies: set.DeletedPolicies})
	}
	return parts
}
