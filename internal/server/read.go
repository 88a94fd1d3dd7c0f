package server

import (
	"context"
	"errors"
	"hash/fnv"
	"slices"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/limit"
	"muster/internal/state"
)

// maxWait bounds how long one request holds a goroutine. Agents ask for less.
const maxWait = 10 * time.Minute

// borrowedRecheck is how often a blocked query looks at this server's copy of a
// token that another datacenter holds.
const borrowedRecheck = time.Second

// errBehind means that the caller has seen a later state than this follower has, and the
// follower cannot tell whether the caller's result still holds. That happens after a
// recovery, when a follower rebuilds its state from nothing. The leader is asked instead.
var errBehind = errors.New("this server is behind the caller")

// read answers a query, first waiting if the caller holds the current result
// and asked to.
func (s *Server) read(ctx context.Context, query op.AnyRead, request rpc.Request, body any) (rpc.Reply, error) {
	if request.Wait <= 0 {
		reply, _, err := s.answer(ctx, query, request, body)
		return reply, err
	}
	topics := query.TopicsOf(s.Store.Snapshot(), body)
	watch := s.Store.Watch(slices.Concat(topics, []state.Topic{state.RightsTopic, state.SecretTopic(request.Token)})...)
	defer watch.Close()
	s.blocked.Add(1)
	defer s.blocked.Add(-1)
	timeout := time.NewTimer(min(request.Wait, maxWait))
	defer timeout.Stop()
	roleChanged := s.role.changed()
	if !s.Log.Leading() && request.Mode != rpc.Stale {
		return rpc.Reply{}, model.ErrNoLeader
	}
	for {
		reply, topics, err := s.answer(ctx, query, request, body)
		if err != nil || !reply.Unchanged {
			return reply, err
		}
		// The topics can follow from the state, which may have moved since the watch
		// began. A new one may have changed before it was watched, so look again.
		added := watch.Add(topics...)
		if added {
			continue
		}
		select {
		case <-watch.C:
		case <-s.recheck(request.Token, reply.Expires):
		case <-timeout.C:
			reply, _, err := s.answer(ctx, query, request, body)
			return reply, err
		case <-roleChanged:
			// This server may have stopped hearing of changes: let the caller choose again.
			if request.Mode != rpc.Stale {
				return rpc.Reply{}, model.ErrNoLeader
			}
			return reply, nil
		case <-ctx.Done():
			return rpc.Reply{}, context.Cause(ctx)
		}
	}
}

// recheck fires when a token's rights may have changed without a change to the state.
func (s *Server) recheck(token string, expires time.Time) <-chan time.Time {
	switch {
	case s.borrowed(token):
		return time.After(borrowedRecheck)
	case !expires.IsZero():
		return time.After(time.Until(expires))
	}
	return nil
}

// answer runs a query against the present state. It also returns the topics that the
// result depends on there.
func (s *Server) answer(ctx context.Context, query op.AnyRead, request rpc.Request, body any) (reply rpc.Reply, topics []state.Topic, _ error) {
	snapshot := s.Store.Snapshot()
	rights, err := s.authorize(query, snapshot, request.Token, body)
	have := request.Have
	callerIsAhead := have.AsOf > snapshot.LastIndex()
	if callerIsAhead && (err != nil || have.History != s.history(snapshot)) && !s.Log.Leading() {
		return reply, nil, errBehind
	}
	if err != nil {
		return reply, nil, err
	}
	topics = query.TopicsOf(snapshot, body)
	if slices.ContainsFunc(topics, snapshot.Wide) {
		if err := limit.BeginScan(ctx); err != nil {
			return reply, nil, err
		}
		defer limit.EndScan()
	}
	reply.Expires = rights.Expires()
	now := s.version(snapshot, rights, topics)
	sameHistory := have.History == now.History
	if sameHistory && callerIsAhead {
		// The caller has seen further than this server, and must not go back.
		reply.Version, reply.Unchanged = have, true
		return reply, topics, nil
	}
	var since uint64
	if sameHistory && have.Rights == now.Rights {
		since = have.Index
	}
	reply.Version = now
	if since == now.Index {
		reply.Unchanged = true
		return reply, topics, nil
	}
	answer, err := query.Answer(snapshot, rights, body, since)
	reply.Body, reply.Delta, reply.Filtered = answer.Reply, answer.Delta, answer.Filtered
	return reply, topics, err
}

func (s *Server) history(snapshot *state.Snapshot) uint64 {
	digest := fnv.New64a()
	digest.Write([]byte(s.Log.ClusterID()))
	digest.Write([]byte(snapshot.History()))
	return digest.Sum64()
}

func (s *Server) version(snapshot *state.Snapshot, rights *acl.Rights, topics []state.Topic) rpc.Version {
	return rpc.Version{
		History: s.history(snapshot),
		Rights:  rights.Digest(),
		Index:   snapshot.HighestIndex(topics),
		AsOf:    snapshot.LastIndex(),
	}
}
