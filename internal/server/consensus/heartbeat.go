package consensus

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// appendGap is a little more than Raft leaves between two appends when it has no entries
	// to send, which is twice its CommitTimeout. It is well below leaseTime.
	appendGap = 110 * time.Millisecond
	// maxHold lets a heartbeat through now and then, so that its round trip is measured.
	maxHold = 2 * time.Second
)

// A heartbeatGate holds back the heartbeats to a follower while it accepts appends, which
// tell it all that a heartbeat would. That is most of an idle leader's calls.
//
// Heartbeats are there for when appends wait, as on a slow disk. They start within appendGap
// of the last accepted append, and then go at Raft's own rate. Holding one back is safe: no
// answer is made up, and the lease counts from when a call was really sent.
type heartbeatGate struct {
	mu    sync.Mutex
	holds map[raft.ServerID]*heartbeatHold
}

type heartbeatHold struct {
	timer    *time.Timer
	released chan struct{}
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0
}

// hold keeps back a follower's heartbeats until appendGap from now.
func (g *heartbeatGate) hold(follower raft.ServerID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if h := g.holds[follower]; h != nil {
		h.timer.Reset(appendGap)
		return
	}
	if g.holds == nil {
		g.holds = map[raft.ServerID]*heartbeatHold{}
	}
	g.holds[follower] = &heartbeatHold{time.AfterFunc(appendGap, func() { g.release(follower) }), make(chan struct{})}
}

func (g *heartbeatGate) release(follower raft.ServerID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if h := g.holds[follower]; h != nil {
		close(h.released)
		delete(g.holds, follower)
	}
}

// wait returns once a follower needs a heartbeat, maxHold has passed, or ctx ends.
func (g *heartbeatGate) wait(ctx context.Context, follower raft.ServerID) {
	g.mu.Lock()
	h := g.holds[follower]
	g.mu.Unlock()
	if h == nil {
		return
	}
	select {
	case <-h.released:
	case <-time.After(maxHold):
	case <-ctx.Done():
	}
}

// SetHeartbeatHandler lets a heartbeat bypass Raft's main goroutine, which may be waiting for
// the disk, only if it changes neither the term nor the role. Raft lets all of them do so. A
// leader could then move to a later term while it makes an entry, and give that entry the
// index and term of one of its successor's.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	e := t.engine
	t.NetworkTransport.SetHeartbeatHandler(func(call raft.RPC) {
		<-e.running
		term, current := call.Command.(*raft.AppendEntriesRequest).Term, e.CurrentTerm()
		if term < current || term == current && e.State() == raft.Follower {
			handle(call)
			return
		}
		select {
		case t.calls <- call:
		case <-e.ctx.Done():
		}
	})
}
