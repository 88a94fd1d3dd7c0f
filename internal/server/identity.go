package server

import (
	"context"
	"errors"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/server/leader"
	"muster/internal/server/lifecycle"
)

// Peers is the Raft configuration, as force-leave needs it.
type Peers interface {
	Peers() []model.Peer
	Dismiss(context.Context, model.Peer) error
}

// ServeNodes passes claims and removals to the leader's duty.
func (s *Server) ServeNodes(nodes *leader.Nodes, raft Peers) {
	nodes.Peers = raft.Peers
	Handle(s, op.ClaimNode, func(ctx context.Context, call *Call, claim model.Claim) (model.Verdict, error) {
		return nodes.Claim(ctx, claim, call.Rights)
	})
	Handle(s, op.ForgetNode, func(ctx context.Context, _ *Call, request op.ForgetRequest) (op.None, error) {
		return op.None{}, forget(ctx, nodes, raft, request.Node)
	})
	Handle(s, op.NodeOutage, func(_ context.Context, call *Call, name string) (*op.Outage, error) {
		node := call.State.NodeByName(name)
		if node == nil {
			return nil, nil
		}
		owner := call.State.Owner(node.Key())
		if owner == nil || !owner.Failed() {
			return nil, nil
		}
		failedFor := time.Since(owner.FailedAt)
		left := lifecycle.ReapTimeout(call.State, owner, nodes.ReapAfter) - failedFor
		isServer := call.State.Service(node.Key(), model.ServerServiceName) != nil
		autopilot := call.State.Autopilot()
		cleanup := isServer && autopilot != nil && autopilot.CleanupDeadServers
		return &op.Outage{FailedFor: failedFor, ReapedIn: max(left, 0), Cleanup: cleanup}, nil
	})
}

// forget removes a dead node from the catalog and, if it is a server, from Raft.
func forget(ctx context.Context, nodes *leader.Nodes, raft Peers, nameOrID string) error {
	peers := raft.Peers() // while the catalog still knows their names
	err := nodes.Forget(ctx, nameOrID)
	if err != nil && !errors.Is(err, model.ErrNotFound) {
		return err
	}
	for _, peer := range peers {
		if !strings.EqualFold(peer.Name, nameOrID) && !strings.EqualFold(peer.NodeID, nameOrID) {
			continue
		}
		if err = raft.Dismiss(ctx, peer); errors.Is(err, model.ErrConflict) {
			return model.ErrFailed.Errorf("%w", err) // a conflict would say that the node is alive
		} else if err != nil {
			return err
		}
	}
	return err
}
