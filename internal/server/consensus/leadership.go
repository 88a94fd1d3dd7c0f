package consensus

import (
	"context"
	"sync"
	"time"

	"muster/internal/lib/pace"

	"github.com/hashicorp/raft"
)

// A leadership is a period in which this server serves as leader. One with a nil engine
// stands for a period in which it does not.
type leadership struct {
	engine      *engine
	term        uint64
	peerManager *peerManager

	ctx context.Context // ends when setLeadership replaces this one
	end context.CancelFunc
}

// setLeadership publishes a leadership and ends the previous one.
func (n *Node) setLeadership(current leadership) {
	current.ctx, current.end = context.WithCancel(context.Background())
	old := n.leadership.Swap(&current)
	if old != nil {
		old.end()
	}
}

// watchLeadership calls runLeader each time that this server wins an election.
func (n *Node) watchLeadership(e *engine) {
	for e.ctx.Err() == nil {
		if e.leads(e.CurrentTerm()) {
			n.runLeader(e)
			continue
		}
		select {
		case <-e.LeaderCh():
		case <-e.asideChanged:
		case <-e.ctx.Done():
		}
	}
}

// runLeader serves one leadership. It returns when that ends, or if it could not begin.
func (n *Node) runLeader(e *engine) {
	term := e.CurrentTerm()
	if err := n.prepareToLead(e); err != nil {
		// The caller tries again if this server is still Raft's leader.
		pace.Sleep(e.ctx, 10*time.Millisecond)
		return
	}
	var managing sync.WaitGroup
	defer managing.Wait()
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	current := leadership{engine: e, term: term, peerManager: newPeerManager(ctx, n, e)}
	stoodAside := make(chan struct{})
	e.stoodAside.Store(&stoodAside)
	n.verdict.Store(nil)
	n.setLeadership(current)
	defer n.setLeadership(leadership{})
	n.log.Info("cluster leadership acquired", "term", term)
	managing.Go(current.peerManager.run)

	for e.leads(term) && ctx.Err() == nil {
		select {
		case <-e.LeaderCh():
		case <-e.asideChanged:
		case <-ctx.Done():
		case <-e.restored:
			n.setLeadership(current) // restarts the duties given to Lead, on the restored state
		}
	}
	if e.standsAside(term) {
		close(stoodAside)
	}
	n.log.Info("cluster leadership lost", "term", term)
}

// prepareToLead does what must precede a new leader's first request. The barrier commits
// an entry in the new term and waits until it is applied, so the state then holds every
// write that an earlier leader acknowledged.
func (n *Node) prepareToLead(e *engine) error {
	if err := e.await(e.Barrier(0)); err != nil {
		return err
	}
	if err := n.settleInherited(e); err != nil {
		return err
	}
	if err := n.beginTerm(e); err != nil {
		return err
	}
	return n.seedAutopilot(e)
}

// stoodAsideSignal returns a channel that is closed if the latest leadership ends by
// standing aside. Raft may then be blocked on the disk, and never answer the proposals in
// flight.
func (e *engine) stoodAsideSignal() <-chan struct{} { return *e.stoodAside.Load() }

// settleInherited settles a restore or change of voters that an earlier leader left open.
// After the barrier, all of its entries that will ever commit are applied. Taking the lock
// also waits for such work of this server's own from an earlier term, so that the settle
// entry cannot land in the middle of it.
func (n *Node) settleInherited(e *engine) error {
	e.exclusive <- struct{}{}
	defer func() { <-e.exclusive }()
	return n.settle(e)
}

// leads reports whether this server is Raft's leader in a term and is not standing aside.
func (e *engine) leads(term uint64) bool {
	return e.State() == raft.Leader && e.CurrentTerm() == term && !e.standsAside(term)
}

func (n *Node) leadingEngine() *engine {
	if current := n.leadership.Load(); current.engine != nil && current.engine.leads(current.term) {
		return current.engine
	}
	return nil
}

// Leading is true once this server leads and has applied all earlier entries.
func (n *Node) Leading() bool { return n.leadingEngine() != nil }

// Lead calls duties once for each leadership, with a context that ends with it. One call
// returns before the next begins. Lead returns when ctx ends.
func (n *Node) Lead(ctx context.Context, duties func(context.Context)) {
	for ctx.Err() == nil {
		current := n.leadership.Load()
		if current.engine != nil {
			dutiesCtx, cancel := context.WithCancel(current.ctx)
			stop := context.AfterFunc(ctx, cancel)
			duties(dutiesCtx)
			stop()
			cancel()
		}
		select {
		case <-current.ctx.Done():
		case <-ctx.Done():
		}
	}
}

// Leader returns the RPC address of the leader, if this server knows of one.
func (n *Node) Leader() (rpcAddr string, known bool) {
	e := n.engine.Load()
	if e == nil {
		return "", false
	}
	if found := e.foundLeader.Load(); found != nil {
		return *found, *found != ""
	}
	// The leader sends its own address, so this is right even before gossip has heard of a move.
	address, id := e.LeaderWithID()
	if id == e.self.ID && e.standsAside(e.CurrentTerm()) {
		return "", false
	}
	return hostOf(address), id != ""
}

// lastContact returns how long ago a leader was heard from. It is negative if none has been.
func (e *engine) lastContact() time.Duration {
	if e.leads(e.CurrentTerm()) {
		return 0
	}
	if at := e.LastContact(); !at.IsZero() {
		return time.Since(at)
	}
	return -1
}
