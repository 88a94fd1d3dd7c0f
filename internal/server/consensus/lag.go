package consensus

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
)

const (
	// maxLag is how old a follower's state may be before it passes reads on to the leader.
	maxLag = 3 * time.Second
	// maxMissed is how long a follower may be behind a leader, and still answer
	// from its own state once there is no leader.
	maxMissed = 5 * time.Second
	// maxSilence is far longer than a live leader leaves between heartbeats.
	maxSilence = 2 * time.Second
	// The state's age is measured once in each lagPoll, or in each busyLagPoll while
	// checkpoints wait.
	lagPoll     = 250 * time.Millisecond
	busyLagPoll = 50 * time.Millisecond
	// maxCheckpoints bounds the memory of a follower that applies nothing.
	maxCheckpoints = 1024
)

// lag measures how old this server's state is. The time of the last heartbeat does not show
// that, because a follower answers heartbeats while its disk is full or hangs.
//
// Each append gives a checkpoint: the leader's commit index, and a time no later than when
// the leader read it. Once this server has applied that index, its state holds everything
// committed by that time. The measure can thus overstate the age, but does not understate
// it.
type lag struct {
	// currentAt is the latest time at which the leader had committed nothing that is
	// not applied here. It is nil until there has been one.
	currentAt atomic.Pointer[time.Time]
	// missed is the time.Duration for which this server has been behind a leader that it knew of.
	missed atomic.Int64

	mu          sync.Mutex
	applied     uint64
	checkpoints []checkpoint // not yet applied, oldest first
}

// A checkpoint says that the leader had committed no more than index at a time.
type checkpoint struct {
	index uint64
	at    time.Time
}

// addCheckpoint records a checkpoint. Dropping one only makes the state look older, so
// those that come too fast or too many are dropped.
func (l *lag) addCheckpoint(c checkpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.checkpoints)
	switch {
	case c.index <= l.applied:
		l.currentAsOf(c.at)
	case n == 0 || n < maxCheckpoints && c.at.Sub(l.checkpoints[n-1].at) > busyLagPoll/2:
		l.checkpoints = append(l.checkpoints, c)
	}
}

// markApplied records that the state holds every entry up to index.
func (l *lag) markApplied(index uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applied = max(l.applied, index)
	for len(l.checkpoints) > 0 && l.checkpoints[0].index <= l.applied {
		l.currentAsOf(l.checkpoints[0].at)
		l.checkpoints = l.checkpoints[1:]
	}
}

// currentAsOf never moves currentAt back. The caller holds mu.
func (l *lag) currentAsOf(at time.Time) {
	if known := l.currentAt.Load(); !at.IsZero() && (known == nil || at.After(*known)) {
		l.currentAt.Store(&at)
	}
}

func (l *lag) pollInterval() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.checkpoints) > 0 {
		return busyLagPoll
	}
	return lagPoll
}

func (l *lag) olderThan(limit time.Duration) bool {
	at := l.currentAt.Load()
	return at == nil || time.Since(*at) > limit
}

// receive passes incoming calls on to Raft, and takes a checkpoint from each append.
//
// An append may have spent any time on its way, so its checkpoint gets the arrival time of
// the one before. A leader builds an append only after the previous one was answered, and
// therefore read its commit index later than that.
func (t *transport) receive(state *fsm) {
	e := t.engine
	var lastArrival time.Time
	var last raft.AppendEntriesRequest
	for {
		var call raft.RPC
		select {
		case call = <-t.NetworkTransport.Consumer():
		case <-e.ctx.Done():
			return
		}
		if req, isAppend := call.Command.(*raft.AppendEntriesRequest); isAppend && req.Term >= e.CurrentTerm() {
			// A call that timed out is sent again unchanged, so its commit index is old.
			repeated := len(req.Entries) > 0 && req.PrevLogEntry == last.PrevLogEntry && req.LeaderCommitIndex == last.LeaderCommitIndex
			if !repeated && req.LeaderCommitIndex > 0 {
				e.lag.markApplied(state.applied.Load())
				e.lag.addCheckpoint(checkpoint{req.LeaderCommitIndex, lastArrival})
			}
			lastArrival = time.Now()
			last = raft.AppendEntriesRequest{PrevLogEntry: req.PrevLogEntry, LeaderCommitIndex: req.LeaderCommitIndex}
			// Raft would commit up to the end of this server's log, but only the entries
			// up to the end of this call are known to match the leader's.
			req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
		}
		e.delayEarlyVote(call)
		select {
		case t.calls <- call:
		case <-e.ctx.Done():
			return
		}
	}
}

// measureLag runs with an engine.
func (n *Node) measureLag(e *engine) {
	var queued, applySeq uint64
	for interval := lagPoll; pace.Tick(e.ctx, interval); interval = e.lag.pollInterval() {
		// Barriers and configuration entries never reach the FSM, so its applied index can
		// stay behind the commit index. Raft's applied index counts them, but also counts
		// entries still queued for the FSM. It can be trusted if the FSM has been idle
		// since it was read, as the queue was then empty.
		if now := n.fsm.applySeq.Load(); now == applySeq && now%2 == 0 {
			e.lag.markApplied(queued)
		}
		e.lag.markApplied(n.fsm.applied.Load())
		queued, applySeq = e.AppliedIndex(), n.fsm.applySeq.Load()

		if current := n.leadership.Load(); current.engine == e && e.leads(current.term) {
			confirmed := e.renewLease(current.term)
			e.lag.addCheckpoint(checkpoint{at: confirmed})
		}
		if !e.lag.olderThan(maxLag) {
			e.lag.missed.Store(0)
		} else if n.hasLiveLeader(e) {
			e.lag.missed.Add(int64(interval))
		}
	}
}

// hasLiveLeader reports whether a leader has been heard from lately. With a high
// raft_multiplier, Raft goes on naming a dead one for over nine seconds.
func (n *Node) hasLiveLeader(e *engine) bool {
	_, known := n.Leader()
	return known && (e.foundLeader.Load() != nil || time.Since(e.LastContact()) < maxSilence)
}

// Behind reports whether this server's state is too old to answer from, so that even
// stale reads and token checks must go to the leader. A server that was current until
// the cluster lost its leader is not behind: nobody has anything newer.
func (n *Node) Behind() bool {
	e := n.engine.Load()
	if e == nil || !e.lag.olderThan(maxLag) {
		return false
	}
	if term := e.CurrentTerm(); e.leads(term) {
		// It has just been elected, or its process was paused and it may have been replaced.
		if !n.Leading() {
			return false
		}
		confirmed := e.renewLease(term)
		return time.Since(confirmed) > maxLag
	}
	return n.hasLiveLeader(e) || time.Duration(e.lag.missed.Load()) > maxMissed
}

// LastContact returns the age of this server's state: how long ago it held all that
// the leader had committed. That is zero for a leader under its lease, and the uptime
// for a server that has not been current since it started.
func (n *Node) LastContact() time.Duration {
	e := n.engine.Load()
	if e == nil {
		return time.Since(n.opened)
	}
	if term := e.CurrentTerm(); e.leads(term) && e.holdsLease(term) {
		return 0
	}
	if at := e.lag.currentAt.Load(); at != nil {
		return time.Since(*at)
	}
	return time.Since(n.opened)
}
