package server

import (
	"context"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/server/consensus"
)

// ServeOperator answers questions about the servers, and changes who they are.
func (s *Server) ServeOperator(raft *consensus.Node) {
	Handle(s, op.StatusLeader, func(context.Context, *Call, op.None) (string, error) {
		address, _ := raft.Leader()
		return address, nil
	})
	Handle(s, op.StatusPeers, func(context.Context, *Call, op.None) (addresses []string, _ error) {
		for _, peer := range raft.Peers() {
			if peer.Voter {
				addresses = append(addresses, peer.Address)
			}
		}
		return addresses, nil
	})
	Handle(s, op.RaftPeers, func(context.Context, *Call, op.None) ([]model.Peer, error) { return raft.Peers(), nil })
	Handle(s, op.SurveyServers, func(ctx context.Context, _ *Call, _ op.None) ([]model.ServerReport, error) {
		return raft.Survey(ctx), nil
	})
	Handle(s, op.HashState, func(context.Context, *Call, op.None) (model.StateDigest, error) { return raft.Digest() })
	Handle(s, op.AutopilotHealth, func(ctx context.Context, _ *Call, _ op.None) (model.ClusterHealth, error) {
		return raft.Health(ctx)
	})
	Handle(s, op.RemovePeer, func(ctx context.Context, _ *Call, peer op.PeerRequest) (op.None, error) {
		return op.None{}, raft.RemovePeer(ctx, peer.ID, peer.Address)
	})
	Handle(s, op.Recover, func(ctx context.Context, _ *Call, req model.RecoveryRequest) (model.RecoveryPlan, error) {
		return raft.Recover(ctx, req)
	})
	Handle(s, op.TakeOver, func(ctx context.Context, _ *Call, req model.TakeOverRequest) (model.Succession, error) {
		clusters := make([]string, len(req.Clusters))
		for i, id := range req.Clusters {
			if clusters[i] = strings.ToLower(id); !model.IsUUID(clusters[i]) {
				return model.Succession{}, model.ErrInvalid.Errorf("%.64q is not a cluster ID, which is a UUID: `muster doctor` shows it", id)
			}
		}
		return raft.TakeOver(ctx, clusters)
	})
	Handle(s, op.TransferLeader, func(ctx context.Context, _ *Call, id string) (op.None, error) {
		return op.None{}, raft.TransferLeader(ctx, id)
	})
}
