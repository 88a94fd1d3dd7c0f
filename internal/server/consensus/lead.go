package consensus

import (
	"context"
	"sync"
	"time"

	"muster/internal/lib/pace"

	"github.com/hashicorp/raft"
)

// A reign is one stretch of leading, or with no engine, of not leading.
type reign struct {
	engine  *engine
	term    uint64
	steward *steward

	ctx context.Context // ends when another reign takes its place
	end context.CancelFunc
}

func (n *Node) crown(r reign) {
	r.ctx, r.end = context.WithCancel(context.Background())
	if old := n.reign.Swap(&r); old != nil {
		old.end()
	}
}

// followLead starts a reign each time that this server wins an election.
func (n *Node) followLead(e *engine) {
	for e.ctx.Err() == nil {
		if e.leads(e.CurrentTerm()) {
			n.rule(e)
			continue
		}
		select {
		case <-e.LeaderCh():
		case <-e.asideChanged:
		case <-e.ctx.Done():
		}
	}
}

// rule returns when the lead is lost, or could not be taken up.
func (n *Node) rule(e *engine) {
	term := e.CurrentTerm()
	if e.await(e.Barrier(0)) != nil || n.settleInherited(e) != nil || n.beginTerm(e) != nil || n.seedAutopilot(e) != nil {
		pace.Sleep(e.ctx, 10*time.Millisecond)
		return
	}
	var tending sync.WaitGroup
	defer tending.Wait()
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	r := reign{engine: e, term: term, steward: newSteward(ctx, n, e)}
	abandoned := make(chan struct{})
	e.abandoned.Store(&abandoned)
	n.verdict.Store(nil)
	n.crown(r)
	defer n.crown(reign{})
	n.log.Info("cluster leadership acquired", "term", term)
	tending.Go(r.steward.run)

	for e.leads(term) && ctx.Err() == nil {
		select {
		case <-e.LeaderCh():
		case <-e.asideChanged:
		case <-ctx.Done():
		case <-e.restored:
			n.crown(r) // duties start again, on the new state
		}
	}
	if e.standsAside(term) {
		close(abandoned)
	}
	n.log.Info("cluster leadership lost", "term", term)
}

// resignation returns a channel that is closed if this server stands aside from its
// latest leadership. Raft may then be waiting for the disk, and answer no proposal.
func (e *engine) resignation() <-chan struct{} { return *e.abandoned.Load() }

// settleInherited ends what an earlier leader left open. The barrier has decided
// its fate. Taking the lock also waits out this server's own earlier work, which
// must not run on into the new term.
func (n *Node) settleInherited(e *engine) error {
	e.exclusive <- struct{}{}
	defer func() { <-e.exclusive }()
	return n.settle(e)
}

func (e *engine) leads(term uint64) bool {
	return e.State() == raft.Leader && e.CurrentTerm() == term && !e.standsAside(term)
}

func (n *Node) leadingEngine() *engine {
	if r := n.reign.Load(); r.engine != nil && r.engine.leads(r.term) {
		return r.engine
	}
	return nil
}

// Leading is true once this server leads and has applied all earlier entries.
func (n *Node) Leading() bool { return n.leadingEngine() != nil }

// Lead calls duties for each stretch in which this server leads, with a context
// that ends with it. One call returns before the next begins. Lead returns when
// ctx ends.
func (n *Node) Lead(ctx context.Context, duties func(context.Context)) {
	for ctx.Err() == nil {
		r := n.reign.Load()
		if r.engine != nil {
			term, cancel := context.WithCancel(r.ctx)
			stop := context.AfterFunc(ctx, cancel)
			duties(term)
			stop()
			cancel()
		}
		select {
		case <-r.ctx.Done():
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
	// This address is the leader's own word, so it is right even before gossip is.
	address, id := e.LeaderWithID()
	if id == e.self.ID && e.standsAside(e.CurrentTerm()) {
		return "", false
	}
	return hostOf(address), id != ""
}

// lastContact returns how long ago a leader was heard from. It is negative if none has been.
func (e *engine) lastContact() time.Duration {
	if e.State() == raft.Leader {
		return 0
	}
	if at := e.LastContact(); !at.IsZero() {
		return time.Since(at)
	}
	return -1
}
