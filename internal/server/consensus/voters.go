package consensus

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
	"muster/internal/state"
)

// changePeer promotes, demotes or removes a server, and records a node event. It does
// nothing if the change has already been made.
//
// Raft makes the change itself safe, by changing one server at a time. The announcement
// before it is for recovery. A survivor that missed a change would otherwise plan with the
// old voters, while the new ones may have committed writes without it. The announcement
// commits on a quorum of the old voters before the change begins, so any survivors that
// overlap every such quorum know that one may have happened. exclusively appends the settle
// entry that closes it.
func (n *Node) changePeer(ctx context.Context, id raft.ServerID, kind model.NodeEventKind, reason string) error {
	return n.exclusively(ctx, func(e *engine) error {
		server, isPeer := e.server(id)
		votes := server.Suffrage == raft.Voter
		if !isPeer || kind == model.NodePromoted && votes || kind == model.NodeDemoted && !votes {
			return nil
		}
		if votes || kind == model.NodePromoted {
			if err := e.appendMark(markAnnounce, nil); err != nil {
				return err
			}
		}
		var change raft.IndexFuture
		switch kind {
		case model.NodePromoted:
			change = e.AddVoter(id, server.Address, 0, 0)
		case model.NodeDemoted:
			change = e.DemoteVoter(id, 0, 0)
		default:
			change = e.RemoveServer(id, 0, 0)
		}
		if err := e.await(change); err != nil {
			return err
		}
		nodeID, _ := splitID(id)
		_, err := state.RecordEvent.Submit(ctx, n, model.NodeEvent{Kind: kind, NodeID: nodeID, Node: n.label(server), Reason: reason})
		return err
	})
}

// remove takes another server out of the configuration, unless the voters that
// answer would then be too few to commit that.
func (n *Node) remove(ctx context.Context, id raft.ServerID, reason string) error {
	e := n.leadingEngine()
	if e == nil {
		return model.ErrNoLeader
	}
	if id == e.self.ID {
		return model.ErrConflict.Errorf("that server is the leader: run leave on it, or operator raft transfer-leader first")
	}
	if server, isPeer := e.server(id); isPeer && server.Suffrage == raft.Voter {
		rest := slices.DeleteFunc(e.voters(), func(s raft.Server) bool { return s.ID == id })
		responses := n.poll(ctx, rest)
		answering := count(responses, func(r response) bool { return r.err == nil })
		if answering < quorum(len(rest)) {
			return model.ErrConflict.Errorf("only %d of the other %d voters answer, which is no quorum: %w", answering, len(rest), n.firstError(responses))
		}
	}
	return n.changePeer(ctx, id, model.NodeDismissed, reason)
}

// RemovePeer removes the servers that have a node ID, or else an address. One
// that still runs is admitted again after a minute.
func (n *Node) RemovePeer(ctx context.Context, nodeID, address string) error {
	current := n.leadership.Load()
	if current.peerManager == nil {
		return model.ErrNoLeader
	}
	matches := slices.DeleteFunc(slices.Clone(current.engine.servers()), func(s raft.Server) bool {
		if nodeID != "" {
			return !n.hasIDOrName(s.ID, nodeID)
		}
		return n.members.locate(s.Address) != address
	})
	if len(matches) == 0 && nodeID != "" {
		return model.ErrFailed.Errorf("id %q was not found in the Raft configuration", nodeID)
	}
	if len(matches) == 0 {
		return model.ErrFailed.Errorf("address %q was not found in the Raft configuration", address)
	}
	// If a live server shares its node ID or address with a dead one, the dead one is meant.
	if dead := slices.DeleteFunc(slices.Clone(matches), func(s raft.Server) bool { return current.peerManager.statuses.get(s.ID).answers() }); len(dead) > 0 {
		matches = dead
	}
	for _, s := range matches {
		boot := n.members.servers()[s.ID].Boot
		current.peerManager.readmitAt.Store(boot, time.Now().Add(readmitDelay))
		if err := n.remove(ctx, s.ID, "by operator raft remove-peer"); err != nil {
			current.peerManager.readmitAt.Delete(boot)
			return err
		}
	}
	return nil
}

// Dismiss removes a peer for force-leave, unless it answers. It cannot wait for the
// peerManager to see the member as left, since gossip may prune the member first.
func (n *Node) Dismiss(ctx context.Context, peer model.Peer) error {
	e := n.leadingEngine()
	if e == nil {
		return model.ErrNoLeader
	}
	for _, s := range e.servers() {
		nodeID, diskID := splitID(s.ID)
		if nodeID == peer.NodeID && diskID == peer.DiskID && n.poll(ctx, []raft.Server{s})[0].err != nil {
			return n.remove(ctx, s.ID, "by force-leave")
		}
	}
	return nil
}

func quorum(voters int) int { return voters/2 + 1 }

func count[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}
