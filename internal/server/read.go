package server

import (
	"context"
	"errors"
	"hash/fnv"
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

// errBehind means that the caller has seen further than this follower, which cannot
// tell whether that still holds. After a recovery it starts again from nothing.
var errBehind = errors.New("this server is behind the caller")

// read answers a query, first waiting if the caller holds the current result
// and asked to.
func (s *Server) read(ctx context.Context, query op.Query, request rpc.Request, body any) (rpc.Reply, error) {
	if request.Wait <= 0 {
		return s.answer(ctx, query, request, body)
	}
	watch := s.Store.Watch(query.TopicOf(body), state.RightsTopic, state.SecretTopic(request.Token))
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
		reply, err := s.answer(ctx, query, request, body)
		if err != nil || !reply.Unchanged {
			return reply, err
		}
		select {
		case <-watch.C:
		case <-s.recheck(request.Token, reply.Expires):
		case <-timeout.C:
			return s.answer(ctx, query, request, body)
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

func (s *Server) answer(ctx context.Context, query op.Query, request rpc.Request, body any) (reply rpc.Reply, _ error) {
	snapshot := s.Store.Snapshot()
	rights, err := s.authorize(query, snapshot, request.Token, body)
	if have := request.Have; have.AsOf > snapshot.LastIndex() && (err != nil || have.History != s.history(snapshot)) && !s.Log.Leading() {
		return reply, errBehind
	}
	if err != nil {
		return reply, err
	}
	topic := query.TopicOf(body)
	if snapshot.Wide(topic) {
		if err := limit.BeginScan(ctx); err != nil {
			return reply, err
		}
		defer limit.EndScan()
	}
	reply.Expires = rights.Expires()
	have, now := request.Have, s.version(snapshot, rights, topic)
	sameHistory := have.History == now.History
	if sameHistory && have.AsOf > now.AsOf {
		// The caller has seen further than this server, and must not go back.
		reply.Version, reply.Unchanged = have, true
		return reply, nil
	}
	var since uint64
	if sameHistory && have.Rights == now.Rights {
		since = have.Index
	}
	if reply.Version = now; since == now.Index {
		reply.Unchanged = true
		return reply, nil
	}
	answer, err := query.Answer(snapshot, rights, body, since)
	reply.Body, reply.Delta, reply.Filtered = answer.Reply, answer.Delta, answer.Filtered
	return reply, err
}

func (s *Server) history(snapshot *state.Snapshot) uint64 {
	digest := fnv.New64a()
	digest.Write([]byte(s.Log.ClusterID()))
	digest.Write([]byte(snapshot.History()))
	return digest.Sum64()
}

func (s *Server) version(snapshot *state.Snapshot, rights *acl.Rights, topic state.Topic) rpc.Version {
	return rpc.Version{
		History: s.history(snapshot),
		Rights:  rights.Digest(),
		Index:   snapshot.Index(topic),
		AsOf:    snapshot.LastIndex(),
	}
}
