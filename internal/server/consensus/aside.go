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

// A server that should not lead stands aside. Raft cannot be told to step down, least
// of all while it waits for the disk. So the transport stops its calls to the
// followers, which then elect another, and asks for no votes.

const (
	diskPoll = 250 * time.Millisecond
	// faultQuarantine is how long a server stays out of elections after its disk failed.
	faultQuarantine = 5 * time.Second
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
	if fault := e.logs.fault.Load(); fault != nil && time.Since(fault.at) < faultQuarantine {
		return false
	}
	if resigned := e.resigned.Load(); resigned != nil && time.Since(resigned.at) < faultQuarantine {
		return false
	}
	return e.refusal() == nil
}

// watchDisk runs with an engine.
func (n *Node) watchDisk(e *engine) {
	for wasSlow := false; pace.Sleep(e.ctx, diskPoll); {
		speed := e.logs.speed()
		if speed.slow && !wasSlow {
			n.log.Warn("the disk of the Raft log is slow or hangs", "directory", n.opts.Dir, "latest_write", speed.latest.Round(time.Millisecond))
		}
		wasSlow = speed.slow

		term := e.CurrentTerm()
		outpaced := speed.slow && e.leads(term) && n.othersWriteFaster(e, speed.latest)
		// The others are fast again too when a stall of all the disks has just ended. So
		// this disk must still be slow now that they have answered.
		if outpaced && e.logs.speed().pending >= slowWrite {
			n.log.Error("giving up the lead, as this server's disk is far slower than the others'", "directory", n.opts.Dir)
			e.resigned.Store(&termTime{term, time.Now()})
			pace.Nudge(e.asideChanged)
		}
		n.findLeader(e)
	}
}

// othersWriteFaster reports whether the other voters have a quorum of sound disks.
// Without one, giving up the lead would only add an outage to the delay.
func (n *Node) othersWriteFaster(e *engine, ownWrite time.Duration) bool {
	voters := e.voters()
	needed := quorum(len(voters))
	others := slices.DeleteFunc(voters, func(s raft.Server) bool { return s.ID == e.self.ID })
	if len(others) < needed {
		return false
	}
	ctx, cancel := context.WithTimeout(e.ctx, askTimeout)
	defer cancel()
	sound := count(n.askAll(ctx, others, request{Verb: verbTestDisk}), func(r response) bool {
		if errors.Is(r.err, model.ErrUnsupported) {
			r.err = nil // an older server, which reports only failed writes
		}
		return r.fitToLead() && r.Status.WriteTime*fasterBy < ownWrite
	})
	return sound >= needed
}

var testKey = []byte("MusterDiskTest")

// testDisk brings the status's WriteTime up to date. Followers write after their
// leader, so they may not have noticed yet that all the disks have stalled.
func (n *Node) testDisk() error {
	e := n.engine.Load()
	if e == nil {
		return errCut
	}
	switch speed := e.logs.speed(); {
	case speed.pending >= slowWrite:
		return errors.New("it is waiting for its disk too")
	case speed.latest >= slowWrite:
		return nil // a slow disk is given no more work
	}
	return e.logs.timed(func() error { return e.stable.SetUint64(testKey, 0) })
}

// findLeader asks the other servers who leads, for as long as the disk keeps Raft from
// finding out: Raft follows a new leader only once it has saved the new term.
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
