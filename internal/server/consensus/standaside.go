package consensus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// A server "stands aside" when it must not lead: its disk is far slower than the others',
// or the agent has called StandAside. hashicorp/raft has no call to step down, and goes on
// sending heartbeats while its own write hangs. So the transport stops sending appends and
// vote requests, and the followers time out and elect another leader.
//
// This is safe because Raft tolerates lost messages: to the followers it looks like a
// leader that is cut off. The server stops serving as leader at the same moment, since
// engine.leads is then false. Proposals in flight fail with model.ErrUncertain, as the next
// leader may still commit them. The server remains a voter, and votes and stores entries as
// far as its disk allows.

const (
	diskPoll = 250 * time.Millisecond
	// campaignDelay is how long a server stays out of elections after a failed write, or
	// after resigning because of a slow disk.
	campaignDelay = 5 * time.Second
	// fasterBy is how many times faster than the leader's the other disks must be.
	fasterBy = 8
)

// StandAside keeps this server from leading and from serving, until it is called with
// nil. The server still copies the log and votes. The reason is shown to callers.
func (n *Node) StandAside(reason error) {
	n.refusal.Store(&reason)
	if e := n.engine.Load(); e != nil {
		pace.Nudge(e.asideChanged)
	}
}

// Refusal returns the reason that StandAside was given.
func (n *Node) Refusal() error {
	if reason := n.refusal.Load(); reason != nil {
		return *reason
	}
	return nil
}

// standsAside reports whether this server must not act as the leader of a term.
func (e *engine) standsAside(term uint64) bool {
	resigned := e.resigned.Load()
	return resigned != nil && resigned.term == term || e.refusal() != nil
}

// mayCampaign keeps a server out of an election that it could win only to step down again.
func (e *engine) mayCampaign() bool {
	if fault := e.logs.fault.Load(); fault != nil && time.Since(fault.at) < campaignDelay {
		return false
	}
	if resigned := e.resigned.Load(); resigned != nil && time.Since(resigned.at) < campaignDelay {
		return false
	}
	return e.refusal() == nil
}

// watchDisk makes a leader resign when its disk is slow and a quorum of the others are
// fast. It runs until the engine stops.
func (n *Node) watchDisk(e *engine) {
	wasSlow := false
	for pace.Tick(e.ctx, diskPoll) {
		speed := e.logs.speed()
		if speed.slow && !wasSlow {
			n.log.Warn("the disk of the Raft log is slow or hangs", "directory", n.opts.Dir, "latest_write", speed.latest.Round(time.Millisecond))
		}
		wasSlow = speed.slow

		term := e.CurrentTerm()
		outpaced := speed.slow && e.leads(term) && n.othersWriteFaster(e, speed.latest)
		// If every disk stalled and the stall has just ended, the others look fast too. So
		// resign only if this disk is still slow now that they have answered.
		if outpaced && e.logs.speed().pending >= slowWrite {
			n.log.Error("giving up the lead, as this server's disk is far slower than the others'", "directory", n.opts.Dir)
			e.resigned.Store(&termTime{term, time.Now()})
			pace.Nudge(e.asideChanged)
		}
		n.findLeader(e)
	}
}

// othersWriteFaster reports whether the other voters alone are a quorum with much faster
// disks. If they are not, resigning would only add an outage to the delay.
func (n *Node) othersWriteFaster(e *engine, ownWrite time.Duration) bool {
	voters := e.voters()
	needed := quorum(len(voters))
	others := slices.DeleteFunc(voters, func(s raft.Server) bool { return s.ID == e.self.ID })
	if len(others) < needed {
		return false
	}
	ctx, cancel := context.WithTimeout(e.ctx, askTimeout)
	defer cancel()
	faster := count(n.askAll(ctx, others, request{Verb: verbTestDisk}), func(r response) bool {
		if errors.Is(r.err, model.ErrUnsupported) {
			r.err = nil // an older server, which reports only failed writes
		}
		return r.fitToLead() && r.Status.WriteTime*fasterBy < ownWrite
	})
	return faster >= needed
}

var testKey = []byte("MusterDiskTest")

// testDisk times a write, so that the WriteTime in this server's status is current. A
// stalled leader makes no new entries, so its followers may have no recent write to report.
func (n *Node) testDisk() error {
	e := n.engine.Load()
	if e == nil {
		return errRaftUnavailable
	}
	switch speed := e.logs.speed(); {
	case speed.pending >= slowWrite:
		return errors.New("it is waiting for its disk too")
	case speed.latest >= slowWrite:
		return nil // a slow disk is given no more work
	}
	return e.logs.timed(func() error { return e.stable.SetUint64(testKey, 0) })
}

// findLeader asks the other servers who leads while this server's disk is stuck. Raft
// recognises a new leader only after saving the new term, so it cannot find out itself. The
// answer only directs requests; the leader still checks each one.
func (n *Node) findLeader(e *engine) {
	term := e.CurrentTerm()
	_, leader := e.LeaderWithID()
	follows := leader != "" && leader != e.self.ID && time.Since(e.LastContact()) < e.timeout
	stuck := e.logs.problem() != nil || e.logs.speed().slow
	if !stuck || follows || e.leads(term) {
		e.foundLeader.Store(nil)
		return
	}
	var address string
	var latestTerm uint64
	lineage := n.record.Load().Lineage
	for _, r := range n.poll(e.ctx, n.knownServers()) {
		if r.err == nil && r.Leading && r.Lineage.same(lineage) && r.Status.Log.Term > latestTerm {
			address, latestTerm = r.Status.Address, r.Status.Log.Term
		}
	}
	e.foundLeader.Store(&address)
}
