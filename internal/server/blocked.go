package server

import (
	"context"
	"slices"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// maxWait bounds how long one request stays open. Agents ask for less.
const maxWait = 10 * time.Minute

// borrowedRecheck is how often a blocked query looks at this server's copy of a
// token that another datacenter holds.
const borrowedRecheck = time.Second

// A blockedRead is a query that waits for its result to change. It implements rpc.Parked.
type blockedRead struct {
	server  *Server
	query   op.AnyRead
	request rpc.Request
	body    any
	arrival arrival

	wake        func() // asks for another look
	watch       *state.Watch
	roleChanged <-chan struct{}
	deadline    time.Time
	timer       *time.Timer // nil before the first wait
	unchanged   rpc.Meta    // of the last look
}

func (s *Server) block(query op.AnyRead, request rpc.Request, body any, wake func()) *blockedRead {
	b := &blockedRead{server: s, query: query, request: request, body: body, wake: wake}
	b.deadline = time.Now().Add(min(request.Wait, maxWait))
	topics := query.TopicsOf(s.Store.Snapshot(), body)
	b.watch = s.Store.WatchFunc(wake, slices.Concat(topics, []state.Topic{state.RightsTopic, state.SecretTopic(request.Token)})...)
	b.roleChanged = s.role.add(b)
	s.blocked.Add(1)
	return b
}

// look answers the query if its result has changed or its wait is over. Otherwise it sees to
// it that wake is called when that may be so.
func (b *blockedRead) look(ctx context.Context) (reply rpc.Reply, answered bool, err error) {
	s, first := b.server, b.timer == nil
	// This server may have stopped hearing of changes: let the caller choose again.
	released := isClosed(b.roleChanged)
	if b.request.Mode != rpc.Stale && (released || first && !s.Log.Leading()) {
		return rpc.Reply{}, true, model.ErrNoLeader
	}
	if released && !first {
		return rpc.Reply{Meta: b.unchanged, Unchanged: true}, true, nil
	}
	// The topics can follow from the state, which may have moved since the watch
	// began. A new one may have changed before it was watched, so look again.
	for added := true; added; {
		var topics []state.Topic
		reply, topics, err = s.answer(ctx, b.query, b.request, b.body)
		if err != nil || !reply.Unchanged || released || !time.Now().Before(b.deadline) {
			return reply, true, err
		}
		added = b.watch.Add(topics...)
	}
	b.unchanged = reply.Meta
	wait := time.Until(b.deadline)
	if after, due := s.recheckAfter(b.request.Token, reply.Expires); due {
		wait = min(wait, after)
	}
	if first {
		b.timer = time.AfterFunc(wait, b.wake)
	} else {
		b.timer.Reset(wait)
	}
	return rpc.Reply{}, false, nil
}

// Resume implements rpc.Parked.
func (b *blockedRead) Resume(ctx context.Context) (reply rpc.Reply, answered bool, err error) {
	if reply, answered, err = b.look(ctx); answered {
		reply, err = b.server.conclude(ctx, b.query.Info(), b.request, b.arrival, reply, err)
	}
	return reply, answered, err
}

// Close implements rpc.Parked.
func (b *blockedRead) Close() {
	b.watch.Close()
	b.server.role.remove(b)
	b.server.blocked.Add(-1)
	if b.timer != nil {
		b.timer.Stop()
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// recheckAfter returns when a token's rights may change without a change to the state, if ever.
func (s *Server) recheckAfter(token string, expires time.Time) (after time.Duration, due bool) {
	if s.borrowed(token) {
		return borrowedRecheck, true
	}
	return time.Until(expires), !expires.IsZero()
}

// recheck is recheckAfter as a channel, which is nil if no recheck is due.
func (s *Server) recheck(token string, expires time.Time) <-chan time.Time {
	if after, due := s.recheckAfter(token, expires); due {
		return time.After(after)
	}
	return nil
}
