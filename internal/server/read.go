package server

import (
	"context"
	"errors"
	"hash/fnv"
	"slices"

	"muster/internal/acl"
	"muster/internal/lib/pace"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/limit"
	"muster/internal/state"
)

// errBehind means that the caller has seen a later state than this follower has, and the
// follower cannot tell whether the caller's result still holds. That happens after a
// recovery, when a follower rebuilds its state from nothing. The leader is asked instead.
var errBehind = errors.New("this server is behind the caller")

// read answers a query, first waiting if the caller holds the current result and asked
// to. If the request can be woken, the reply may be a parked *blockedRead.
func (s *Server) read(ctx context.Context, query op.AnyRead, request rpc.Request, body any) (rpc.Reply, error) {
	if request.Wait <= 0 {
		reply, _, err := s.answer(ctx, query, request, body)
		return reply, err
	}
	if request.Wake == nil {
		return s.awaitAnswer(ctx, query, request, body)
	}
	blocked := s.block(query, request, body, request.Wake)
	reply, answered, err := blocked.look(ctx)
	if !answered {
		return rpc.Reply{Parked: blocked}, nil
	}
	blocked.Close()
	return reply, err
}

// awaitAnswer blocks on the caller's goroutine, for this server's own agent.
func (s *Server) awaitAnswer(ctx context.Context, query op.AnyRead, request rpc.Request, body any) (rpc.Reply, error) {
	woken := make(chan struct{}, 1)
	blocked := s.block(query, request, body, func() { pace.Nudge(woken) })
	defer blocked.Close()
	for {
		if reply, answered, err := blocked.look(ctx); answered {
			return reply, err
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return rpc.Reply{}, context.Cause(ctx)
		}
	}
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
	run := func() (op.Answer, error) { return query.Answer(snapshot, rights, body, since) }
	answer, err := s.answers.share(request, now, since, run)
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
