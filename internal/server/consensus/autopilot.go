package consensus

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"muster/internal/model"
	"muster/internal/state"
)

// autopilotConfig returns the configuration in force.
func (n *Node) autopilotConfig() model.AutopilotConfig {
	if settings := n.opts.Store.Snapshot().Autopilot(); settings != nil {
		return settings.AutopilotConfig
	}
	return n.opts.Autopilot
}

// seedAutopilot stores this server's autopilot configuration if the state has none.
func (n *Node) seedAutopilot(e *engine) error {
	if n.opts.Store.Snapshot().Autopilot() != nil {
		return nil
	}
	return appendNow(e, state.SetAutopilot, state.AutopilotChange{Config: n.opts.Autopilot, CAS: new(uint64(0))})
}

// autopilotDelegate tells autopilot about the servers.
type autopilotDelegate struct{ *peerManager }

func (d autopilotDelegate) AutopilotConfig() *autopilot.Config {
	c := d.node.autopilotConfig()
	return &autopilot.Config{
		CleanupDeadServers: c.CleanupDeadServers, LastContactThreshold: c.LastContactThreshold, MaxTrailingLogs: c.MaxTrailingLogs,
		MinQuorum: c.MinQuorum, ServerStabilizationTime: c.ServerStabilizationTime,
	}
}

// KnownServers lists every peer, because autopilot at once removes a peer that is not
// listed, and gossip may not have heard of one yet. A server that answers a status request
// counts as alive, whatever gossip says.
func (d autopilotDelegate) KnownServers() map[raft.ServerID]*autopilot.Server {
	known, members := map[raft.ServerID]*autopilot.Server{}, d.node.members.servers()
	for _, s := range d.engine.servers() {
		server := &autopilot.Server{
			ID: s.ID, Name: d.node.label(s), Address: s.Address, IsLeader: s.ID == d.engine.self.ID,
			NodeStatus: autopilot.NodeFailed, NodeType: autopilot.NodeVoter,
		}
		if members[s.ID].Status == model.MemberAlive || d.statuses.get(s.ID).answers() {
			server.NodeStatus = autopilot.NodeAlive
		}
		if d.isReplica(s.ID) {
			server.NodeType = readReplica
		}
		known[s.ID] = server
	}
	return known
}

// FetchServerStats ignores autopilot's deadline, which is too short for a first handshake.
func (d autopilotDelegate) FetchServerStats(_ context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	d.refreshStatuses(d.ctx, d.engine.servers())
	stats := map[raft.ServerID]*autopilot.ServerStats{}
	for id := range servers {
		seen := d.statuses.get(id)
		stats[id] = &autopilot.ServerStats{LastContact: seen.status.LastContact, LastTerm: seen.status.Log.Term, LastIndex: seen.status.Log.Index}
		switch {
		case seen.heardAt.IsZero() || seen.status.DiskFault != "" || seen.status.Refusal != "":
			stats[id].LastContact = -1
		case !seen.answers():
			stats[id].LastContact = time.Since(seen.heardAt)
		}
	}
	return stats
}

func (d autopilotDelegate) NotifyState(s *autopilot.State) {
	d.node.verdict.Store(&model.AutopilotVerdict{Healthy: s.Healthy, FailureTolerance: s.FailureTolerance})
}

func (d autopilotDelegate) RemoveFailedServer(server *autopilot.Server) {
	member := d.node.members.servers()[server.ID]
	err := d.node.changePeer(d.ctx, server.ID, model.NodeDismissed, "it is dead, and cleanup_dead_servers is on")
	if err == nil && member.Status == model.MemberFailed {
		err = d.node.opts.ForceLeave(d.ctx, member.NodeID)
	}
	d.warn(server.ID, "cannot remove a dead server", err)
}

// autopilotRaft sends autopilot's configuration changes through changePeer, so that they
// are announced like any other.
type autopilotRaft struct {
	*raft.Raft
	peerManager *peerManager
}

// doneFuture is a Raft future that has already completed.
type doneFuture struct{ err error }

func (s doneFuture) Error() error { return s.err }
func (doneFuture) Index() uint64  { return 0 }

func (p autopilotRaft) change(id raft.ServerID, kind model.NodeEventKind, reason string) raft.IndexFuture {
	return doneFuture{p.peerManager.node.changePeer(p.peerManager.ctx, id, kind, reason)}
}

func (p autopilotRaft) AddVoter(id raft.ServerID, _ raft.ServerAddress, _ uint64, _ time.Duration) raft.IndexFuture {
	return p.change(id, model.NodePromoted, "it answers at its address and has caught up")
}

func (p autopilotRaft) DemoteVoter(id raft.ServerID, _ uint64, _ time.Duration) raft.IndexFuture {
	return p.change(id, model.NodeDemoted, p.peerManager.factsOf(id).demotionReason())
}

func (p autopilotRaft) RemoveServer(id raft.ServerID, _ uint64, _ time.Duration) raft.IndexFuture {
	return p.change(id, model.NodeDismissed, "it is no longer known")
}

func (p autopilotRaft) LeadershipTransferToServer(id raft.ServerID, address raft.ServerAddress) raft.Future {
	return doneFuture{p.peerManager.engine.await(p.Raft.LeadershipTransferToServer(id, address))}
}
