package consensus

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	// leaseTime goes by the shortest timeout that a follower can have, since servers may
	// differ in version and raft_multiplier. The last tenth allows for clocks that run at
	// different rates.
	leaseTime = baseTimeout * 9 / 10
	// confirmPoll is how often a read that found no lease looks for the followers' answers.
	confirmPoll = 5 * time.Millisecond
)

// A lease is a period in which no other server can be elected, so that the leader can
// answer reads from its own state without asking the followers.
//
// A follower that has accepted an append votes for nobody else until its timeout has
// passed, which is at least baseTimeout. Any new leader needs the vote of at least one
// server in every quorum. So once a quorum has accepted appends that were sent at time T or
// later, there is no other leader before T + baseTimeout. Counting from the sending means
// that a slow network only shortens the lease. The clocks need not agree, but must run at
// about the same rate.
//
// There are three exceptions, and each has its guard:
//
//   - In a leadership transfer, followers vote at once: see suspend.
//   - A follower that restarts forgets its leader: see delayEarlyVote.
//   - The monotonic clock stops while a machine is suspended: see holds.
//
// hashicorp/raft has a lease too, but checks it on a timer. A leader whose process was
// paused would answer reads before that timer fires.
type lease struct {
	held atomic.Pointer[termTime] // when it ends, as last worked out

	mu       sync.Mutex
	accepted map[raft.ServerID]termTime // when each follower's latest accepted call was sent
	resumes  time.Time                  // calls sent before this give no lease
}

type termTime struct {
	term uint64
	at   time.Time
}

// accept records that a follower accepted a call.
func (l *lease) accept(follower raft.ServerID, term uint64, sent time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.accepted[follower]; term > last.term || term == last.term && sent.After(last.at) {
		l.accepted[follower] = termTime{term, sent}
	}
}

// suspend gives up the lease before a leadership transfer, for as long as the transfer's
// call may take.
func (l *lease) suspend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resumes = time.Now().Add(ioTimeout)
	l.held.Store(nil)
}

// holds checks the wall clock too, since the monotonic one stops while a machine is suspended.
func (l *lease) holds(term uint64, now time.Time) bool {
	end := l.held.Load()
	return end != nil && end.term == term && now.Before(end.at) && now.UnixNano() < end.at.UnixNano()
}

// renewLease returns the latest time at which a quorum is known to have followed
// this server in a term, and extends the lease from it.
func (e *engine) renewLease(term uint64) (confirmed time.Time) {
	voters, l := e.voters(), &e.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	var times []time.Time
	for _, voter := range voters {
		if voter.ID == e.self.ID {
			times = append(times, time.Now())
		} else if call := l.accepted[voter.ID]; call.term == term {
			times = append(times, call.at)
		}
	}
	needed := quorum(len(voters))
	if len(times) < needed {
		return time.Time{}
	}
	slices.SortFunc(times, time.Time.Compare)
	confirmed = times[len(times)-needed]
	if confirmed.After(l.resumes) {
		l.held.Store(&termTime{term, confirmed.Add(leaseTime)})
	}
	return confirmed
}

// holdsLease renews the lease if it has run out, which it does while nothing asks for it.
func (e *engine) holdsLease(term uint64) bool {
	if e.lease.holds(term, time.Now()) {
		return true
	}
	e.renewLease(term)
	return e.lease.holds(term, time.Now())
}

// delayEarlyVote delays a vote request until baseTimeout after this server started. A
// leader's lease may rest on an append that the server accepted just before it restarted.
func (e *engine) delayEarlyVote(call raft.RPC) {
	if _, isVote := call.Command.(*raft.RequestVoteRequest); isVote {
		pace.Sleep(e.ctx, time.Until(e.opened.Add(baseTimeout)))
	}
}

// ConfirmLead returns nil once this server is known to have been the only leader at
// some moment after the call began. Under a lease it returns at once. Otherwise it
// waits for the next heartbeats, and fails with model.ErrNoLeader if the lead is lost.
func (n *Node) ConfirmLead(ctx context.Context) error {
	began := time.Now()
	for {
		current := n.leadership.Load()
		e := current.engine
		if e == nil || !e.leads(current.term) {
			return model.ErrNoLeader
		}
		if e.lease.holds(current.term, began) {
			return nil
		}
		confirmed := e.renewLease(current.term)
		if e.lease.holds(current.term, time.Now()) || confirmed.After(began) {
			return nil
		}
		if !pace.Sleep(ctx, confirmPoll) {
			return context.Cause(ctx)
		}
	}
}
