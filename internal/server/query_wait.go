package server

import (
	"cmp"
	"context"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// failoverPoll is the longest wait for a result that comes from other datacenters,
// whose changes this server does not hear of.
const failoverPoll = time.Second

// awaitQueryChange holds an agent's subscription to a prepared query until its result
// may differ from the one that the agent has. It then brings the call up to date.
func (s *Server) awaitQueryChange(ctx context.Context, call *Call, q op.QueryCall) error {
	roleChanged := s.role.changed()
	if !s.Log.Leading() && call.Mode != rpc.Stale {
		return model.ErrNoLeader
	}
	if s.Log.Behind() || s.Log.Refusal() != nil {
		return errBehind
	}
	query, err := call.State.ResolveQuery(q.NameOrID)
	if err != nil {
		return err
	}
	watch := s.Store.Watch(state.RightsTopic, state.SecretTopic(call.Token), state.SecretTopic(query.Token))
	topics := queryTopics(call.State, query, q)
	watch.Add(topics...)
	defer watch.Close()
	s.blocked.Add(1)
	defer s.blocked.Add(-1)

	// Read the state again after the watch starts, so that no change falls in between.
	if err := s.refreshCall(call); err != nil {
		return err
	}
	query, local, err := s.executeLocally(call, q)
	if err != nil {
		return err
	}
	now := call.actionMeta()
	if now.Version.Rights != call.Have.Rights || now.Version.AsOf < call.Have.AsOf ||
		call.State.HighestIndex(topics) > call.Have.AsOf {
		return nil
	}

	wait := min(call.Wait, maxWait)
	if len(local.Instances) == 0 && query.Service.Failover.Enabled() {
		wait = min(wait, failoverPoll)
	}
	call.State = nil // or each blocked query would keep its own old state in memory
	select {
	case <-watch.C:
	case <-s.recheck(call.Token, now.Expires):
	case <-s.recheck(cmp.Or(query.Token, call.Token), now.Expires):
	case <-time.After(wait):
	case <-roleChanged:
		if call.Mode != rpc.Stale {
			return model.ErrNoLeader
		}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return s.refreshCall(call)
}

func queryTopics(s *state.Snapshot, query *model.PreparedQuery, q op.QueryCall) []state.Topic {
	instances := healthRead(query.Service.Connect || q.Connect).Untyped.TopicsOf(s, query.Service.Service)
	return append(instances, state.QueriesTopic())
}

// refreshCall gives a call the latest state, and its token's rights there.
func (s *Server) refreshCall(call *Call) (err error) {
	call.State, call.storedRights = s.Store.Snapshot(), nil
	call.Rights, err = s.Rights(call.State, call.Token)
	return err
}
