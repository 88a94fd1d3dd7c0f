package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

const leaveRetry = 50 * time.Millisecond

// Leave takes this server out of the Raft configuration, trying until ctx ends.
// The last voter stays in it, so that the cluster can start again from its disk.
func (n *Node) Leave(ctx context.Context) error {
	n.leaving.Store(true)
	for {
		err := n.tryLeaving(ctx)
		if err == nil {
			return nil
		}
		if !pace.Sleep(ctx, leaveRetry) {
			return fmt.Errorf("leave the Raft configuration: %w", err)
		}
	}
}

func (n *Node) tryLeaving(ctx context.Context) error {
	e := n.engine.Load()
	if e == nil {
		return nil
	}
	if n.Leading() {
		if len(e.voters()) == 1 {
			found, err := n.promoteSuccessor(ctx, e)
			if !found || err != nil {
				return err
			}
		}
		if err := n.TransferLeader(ctx, ""); err != nil {
			return err
		}
	}
	if _, isPeer := e.server(e.self.ID); !isPeer {
		return nil
	}
	address, id := e.LeaderWithID()
	if id == "" || id == e.self.ID {
		return model.ErrNoLeader
	}
	_, err := n.ask(ctx, raft.Server{ID: id, Address: address}, request{Verb: verbLeave})
	return err
}

// promoteSuccessor promotes a healthy non-voter without waiting for the stabilisation time.
// Once the only voter has left, there would be no leader to promote it.
func (n *Node) promoteSuccessor(ctx context.Context, e *engine) (found bool, _ error) {
	members := n.members.servers()
	for _, r := range n.poll(ctx, e.servers()) {
		m, known := members[r.server.ID]
		if r.server.ID != e.self.ID && r.fitToLead() && r.Status.LastContact >= 0 && known && !m.Server.ReadReplica {
			return true, n.changePeer(ctx, r.server.ID, model.NodePromoted, "the only voter is leaving")
		}
	}
	return false, nil
}

func (r response) fitToLead() bool {
	return r.err == nil && r.Status.DiskFault == "" && r.Status.Refusal == "" && !r.Status.Leaving
}

// handOver transfers leadership before a shutdown, if this server leads and another can.
func (n *Node) handOver() {
	n.leaving.Store(true)
	n.awaitLeadership()
	if e := n.leadingEngine(); e != nil && len(e.voters()) > 1 {
		if err := n.TransferLeader(n.ctx, ""); err != nil && !errors.Is(err, errNoTransferee) {
			n.log.Warn("could not hand over the lead", "error", err)
		}
	}
}

// awaitLeadership gives a server that has just been elected a moment to finish
// prepareToLead. It can then transfer leadership, and the others need not time out.
func (n *Node) awaitLeadership() {
	ctx, cancel := context.WithTimeout(n.ctx, 4*n.opts.Tuning.timeout())
	defer cancel()
	elected := func() bool {
		e := n.engine.Load()
		return e != nil && e.leads(e.CurrentTerm()) && n.leadingEngine() == nil
	}
	for elected() {
		if !pace.Sleep(ctx, 2*time.Millisecond) {
			return
		}
	}
}

var errNoTransferee = model.ErrFailed.Errorf("no other voter can take the lead")

// TransferLeader hands the lead to the voter with a node ID or name, or given
// none, to the one that is furthest along.
func (n *Node) TransferLeader(ctx context.Context, node string) error {
	e := n.leadingEngine()
	if e == nil {
		return model.ErrNoLeader
	}
	transferee, err := n.chooseTransferee(ctx, e, node)
	if err != nil || transferee.ID == e.self.ID {
		return err
	}
	if err := e.await(e.LeadershipTransferToServer(transferee.ID, transferee.Address)); err != nil {
		return model.ErrFailed.Errorf("hand the lead to %s: %w", n.label(transferee), err)
	}
	n.log.Info("handed over the lead", "to", n.label(transferee))
	// Wait for the election: the transferee may need this server's vote, and callers expect a leader.
	ctx, cancel := context.WithTimeout(ctx, 4*n.opts.Tuning.timeout())
	defer cancel()
	for pace.Sleep(ctx, 2*time.Millisecond) {
		if _, known := n.Leader(); known {
			break
		}
	}
	return nil
}

// chooseTransferee polls the voters first, since Raft might pick one that has just died.
func (n *Node) chooseTransferee(ctx context.Context, e *engine, node string) (raft.Server, error) {
	voters := e.voters()
	if node != "" {
		i := slices.IndexFunc(voters, func(s raft.Server) bool { return n.hasIDOrName(s.ID, node) })
		if i < 0 {
			return raft.Server{}, model.ErrInvalid.Errorf("no voter has the ID or name %q", node)
		}
		if reason := n.poll(ctx, voters[i:i+1])[0].Status.Refusal; reason != "" {
			return raft.Server{}, model.ErrConflict.Errorf("%s will not lead: %s", node, reason)
		}
		return voters[i], nil
	}
	var transferee raft.Server
	var furthest model.LogPosition
	for _, r := range n.poll(ctx, voters) {
		if r.server.ID != e.self.ID && r.fitToLead() && r.Status.Log.After(furthest) {
			transferee, furthest = r.server, r.Status.Log
		}
	}
	if transferee.ID == "" {
		return transferee, errNoTransferee
	}
	return transferee, nil
}
