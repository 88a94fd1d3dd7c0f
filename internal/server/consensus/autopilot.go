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

// seedAutopilot gives a state that has no configuration this server's.
func (n *Node) seedAutopilot(e *engine) error {
	if n.opts.Store.Snapshot().Autopilot() != nil {
		return nil
	}
	p, err := state.SetAutopilot.Proposal(state.AutopilotChange{Config: n.opts.Autopilot, CAS: new(uint64(0))})
	if err != nil {
		return err
	}
	data, err := state.EncodeEntry(time.Now(), p)
	if err != nil {
		return err
	}
	return e.appendMark(markCommands, data)
}

// pilotDelegate tells autopilot about the servers.
type pilotDelegate struct{ *steward }

func (d pilotDelegate) AutopilotConfig() *autopilot.Config {
	c := d.node.autopilotConfig()
	return &autopilot.Config{
		CleanupDeadServers: c.CleanupDeadServers, LastContactThreshold: c.LastContactThreshold, MaxTrailingLogs: c.MaxTrailingLogs,
		MinQuorum: c.MinQuorum, ServerStabilizationTime: c.ServerStabilizationTime,
	}
}

// KnownServers lists every peer, or autopilot would remove at once one that
// gossip has yet to hear of. A server that answers is alive, whatever gossip says.
func (d pilotDelegate) KnownServers() map[raft.ServerID]*autopilot.Server {
	known, members := map[raft.ServerID]*autopilot.Server{}, d.node.peers.servers()
	for _, s := range d.engine.servers() {
		server := &autopilot.Server{
			ID: s.ID, Name: d.node.label(s), Address: s.Address, IsLeader: s.ID == d.engine.self.ID,
			NodeStatus: autopilot.NodeFailed, NodeType: autopilot.NodeVoter,
		}
		if members[s.ID].Status == model.MemberAlive || d.roll.get(s.ID).answers() {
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
func (d pilotDelegate) FetchServerStats(_ context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	d.callRoll(d.ctx, d.engine.servers())
	stats := map[raft.ServerID]*autopilot.ServerStats{}
	for id := range servers {
		seen := d.roll.get(id)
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

func (d pilotDelegate) NotifyState(s *autopilot.State) {
	d.node.verdict.Store(&model.AutopilotVerdict{Healthy: s.Healthy, FailureTolerance: s.FailureTolerance})
}

func (d pilotDelegate) RemoveFailedServer(server *autopilot.Server) {
	member := d.node.peers.servers()[server.ID]
	err := d.node.changePeer(d.ctx, server.ID, model.NodeDismissed, "it is dead, and cleanup_dead_servers is on")
	if err == nil && member.Status == model.MemberFailed {
		err = d.node.opts.ForceLeave(d.ctx, member.NodeID)
	}
	d.warn(server.ID, "cannot remove a dead server", err)
}

// pilotRaft has autopilot's changes announced like any other.
type pilotRaft struct {
	*raft.Raft
	steward *steward
}

// settled is a future that is already over.
type settled struct{ err error }

func (s settled) Error() error { return s.err }
func (settled) Index() uint64  { return 0 }

func (p pilotRaft) change(id raft.ServerID, kind model.NodeEventKind, reason string) raft.IndexFuture {
	return settled{p.steward.node.changePeer(p.steward.ctx, id, kind, reason)}
}

func (p pilotRaft) AddVoter(id raft.ServerID, _ raft.ServerAddress, _ uint64, _ time.Duration) raft.IndexFuture {
	return p.change(id, model.NodePromoted, "it answers at its address and has caught up")
}

func (p pilotRaft) DemoteVoter(id raft.ServerID, _ uint64, _ time.Duration) raft.IndexFuture {
	return p.change(id, model.NodeDemoted, p.steward.seatOf(id).demotionReason())
}

func (p pilotRaft) RemoveServer(id raft.ServerID, _ uint64, _ time.Duration) raft.IndexFuture {
	return p.change(id, model.NodeDismissed, "it is no longer known")
}

func (p pilotRaft) LeadershipTransferToServer(id raft.ServerID, address raft.ServerAddress) raft.Future {
	return settled{p.steward.engine.await(p.Raft.LeadershipTransferToServer(id, address))}
}
