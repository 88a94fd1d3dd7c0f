package consensus

import (
	"context"
	"slices"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/state"
)

// Health returns autopilot's latest view. Call it on the leader.
func (n *Node) Health(ctx context.Context) (model.ClusterHealth, error) {
	pm := n.leadership.Load().peerManager
	if pm == nil {
		return model.ClusterHealth{}, model.ErrNoLeader
	}
	view := pm.pilot.GetState()
	for len(view.Servers) == 0 { // a new leader has not finished its first poll
		if !pace.Sleep(pm.ctx, 10*time.Millisecond) || ctx.Err() != nil {
			return model.ClusterHealth{}, model.ErrNoLeader
		}
		view = pm.pilot.GetState()
	}
	health := model.ClusterHealth{Healthy: view.Healthy, FailureTolerance: view.FailureTolerance}
	for _, server := range pm.engine.servers() {
		facts := pm.factsOf(server.ID)
		entry := model.ServerHealth{
			Peer: n.peerOf(server), Gossip: n.members.servers()[server.ID].Status, ReadReplica: facts.replica, Zone: facts.zone, LastContact: -1,
		}
		entry.Leader = server.ID == pm.engine.self.ID
		if seen := view.Servers[server.ID]; seen != nil {
			entry.Healthy, entry.StableSince, entry.LastContact = seen.Health.Healthy, seen.Health.StableSince, seen.Stats.LastContact
			entry.Log = model.LogPosition{Term: seen.Stats.LastTerm, Index: seen.Stats.LastIndex}
		}
		health.Healthy = health.Healthy && entry.Healthy
		health.Servers = append(health.Servers, entry)
	}
	return health, nil
}

const (
	healthInterval = 2 * time.Second
	// verdictTTL is how long the gauges keep their values with no leader, so that an
	// election does not show as unhealthy.
	verdictTTL = 5 * time.Second
)

// reportHealth keeps the autopilot gauges at the leader's verdict, on every server.
// Without a leader, the cluster is not healthy.
func (n *Node) reportHealth() {
	var verdict model.AutopilotVerdict
	var heard time.Time
	for {
		if latest := n.leadersVerdict(); latest != nil {
			verdict, heard = *latest, time.Now()
		} else if time.Since(heard) > verdictTTL {
			verdict = model.AutopilotVerdict{}
		}
		var healthy float32
		if verdict.Healthy {
			healthy = 1
		}
		metrics.SetGauge([]string{"autopilot", "healthy"}, healthy)
		metrics.SetGauge([]string{"autopilot", "failure_tolerance"}, float32(verdict.FailureTolerance))
		if !pace.Tick(n.ctx, healthInterval) {
			return
		}
	}
}

// leadersVerdict is nil if no leader answers.
func (n *Node) leadersVerdict() *model.AutopilotVerdict {
	if n.Leading() {
		return n.verdict.Load()
	}
	e := n.engine.Load()
	address, known := n.Leader()
	if e == nil || !known {
		return nil
	}
	leader := slices.DeleteFunc(slices.Clone(e.servers()), func(s raft.Server) bool { return n.members.locate(s.Address) != address })
	for _, r := range n.poll(n.ctx, leader) {
		switch {
		case r.err != nil || !r.Leading:
		case r.Status.Level < state.Level && r.Status.Autopilot == nil:
			// A leader of an older version sends no verdict, so report this server's own health.
			return &model.AutopilotVerdict{Healthy: !n.Behind()}
		default:
			return r.Status.Autopilot
		}
	}
	return nil
}
