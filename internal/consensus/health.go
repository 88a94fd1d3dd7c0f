package consensus

import (
	"context"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	autopilot "github.com/hashicorp/raft-autopilot"

	"muster/internal/model"
	"muster/internal/pace"
)

// Health returns autopilot's latest view. Call it on the leader.
func (n *Node) Health(ctx context.Context) (model.ClusterHealth, error) {
	s := n.reign.Load().steward
	if s == nil {
		return model.ClusterHealth{}, model.ErrNoLeader
	}
	view := s.pilot.GetState()
	for ; len(view.Servers) == 0; view = s.pilot.GetState() { // a new leader is still asking
		if !pace.Sleep(s.ctx, 10*time.Millisecond) || ctx.Err() != nil {
			return model.ClusterHealth{}, model.ErrNoLeader
		}
	}
	health := model.ClusterHealth{Healthy: view.Healthy, FailureTolerance: view.FailureTolerance}
	for _, server := range s.engine.servers() {
		seat := s.seatOf(server.ID)
		entry := model.ServerHealth{
			Peer: n.peerOf(server), Gossip: n.peers.servers()[server.ID].Status, ReadReplica: seat.replica, Zone: seat.zone, LastContact: -1,
		}
		entry.Leader = server.ID == s.engine.self.ID
		if seen := view.Servers[server.ID]; seen != nil {
			entry.Healthy, entry.StableSince, entry.LastContact = seen.Health.Healthy, seen.Health.StableSince, seen.Stats.LastContact
			entry.Log = model.LogPosition{Term: seen.Stats.LastTerm, Index: seen.Stats.LastIndex}
		}
		health.Healthy = health.Healthy && entry.Healthy
		health.Servers = append(health.Servers, entry)
	}
	return health, nil
}

func reportHealth(view *autopilot.State) {
	var healthy float32
	if view.Healthy {
		healthy = 1
	}
	metrics.SetGauge([]string{"autopilot", "healthy"}, healthy)
	metrics.SetGauge([]string{"autopilot", "failure_tolerance"}, float32(view.FailureTolerance))
}
