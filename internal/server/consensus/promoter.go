package consensus

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"muster/internal/model"
)

const readReplica autopilot.NodeType = "read-replica"

// promoter implements autopilot.Promoter with planVoters.
type promoter struct{ *peerManager }

func (promoter) GetServerExt(*autopilot.Config, *autopilot.ServerState) any { return nil }
func (promoter) GetStateExt(*autopilot.Config, *autopilot.State) any        { return nil }
func (promoter) IsPotentialVoter(kind autopilot.NodeType) bool              { return kind != readReplica }

// GetNodeTypes changes nothing, as KnownServers has given the types.
func (promoter) GetNodeTypes(*autopilot.Config, *autopilot.State) map[raft.ServerID]autopilot.NodeType {
	return nil
}

func (p promoter) CalculatePromotionsAndDemotions(c *autopilot.Config, view *autopilot.State) autopilot.RaftChanges {
	var peers []peerFacts
	canShrink := len(p.engine.voters()) > p.neededVoters(c)
	for _, server := range p.engine.servers() {
		peer, seen := p.factsOf(server.ID), view.Servers[server.ID]
		if seen == nil || seen.HasVotingRights() != peer.votes {
			return autopilot.RaftChanges{} // the view is behind the configuration
		}
		peer.misaddressed = peer.misaddressed && canShrink // like a dead voter, it may be needed when it is back
		peer.healthy = seen.Health.Healthy
		peer.ready = seen.Health.IsStable(time.Now(), view.ServerStabilizationTime(c)) && p.eligible(server.ID)
		peer.down = !peer.healthy && (seen.Server.NodeStatus != autopilot.NodeAlive || time.Since(seen.Health.StableSince) > c.ServerStabilizationTime)
		peers = append(peers, peer)
	}
	changes, refused := planVoters(peers, int(c.MinQuorum))
	for _, peer := range peers {
		var err error
		if slices.Contains(refused, peer.id) {
			err = errors.New(p.node.nameOf(peer.id) + " keeps its vote although " + peer.demotionReason())
		}
		p.warn("demote "+peer.id, "refused a demotion that would leave no safe quorum", err)
	}
	return changes
}

// FilterFailedServerRemovals keeps autopilot from removing a server that may only be
// restarting, or a voter that the cluster still needs.
func (p promoter) FilterFailedServerRemovals(c *autopilot.Config, _ *autopilot.State, failed *autopilot.FailedServers) *autopilot.FailedServers {
	spared := func(s *autopilot.Server) bool {
		silence := p.statuses.get(s.ID).silentFor()
		return silence == 0 || silence < max(c.ServerStabilizationTime, unreachableAfter) && !p.superseded(s.ID)
	}
	removable := &autopilot.FailedServers{FailedNonVoters: slices.DeleteFunc(failed.FailedNonVoters, spared)}
	voters, needed := len(p.engine.voters()), p.neededVoters(c)
	for _, s := range slices.DeleteFunc(failed.FailedVoters, spared) {
		if voters > needed || p.superseded(s.ID) {
			removable.FailedVoters = append(removable.FailedVoters, s)
			voters--
		}
	}
	return removable
}

// minVoters is the smallest cluster that survives a failure. Two voters need the
// same quorum as three, so removing the third gains nothing.
const minVoters = 3

// neededVoters returns how many voters must remain after a dead one is removed. A
// removed server can be admitted again only by a leader, so a cluster that shrank may
// have no quorum with the very servers that would have been one.
func (pm *peerManager) neededVoters(c *autopilot.Config) int {
	if c.MinQuorum > 0 {
		return 0 // autopilot keeps to that
	}
	// Any peer's setting counts, since the leader may have joined later without one.
	needed, members := pm.node.opts.Expect, pm.node.members.servers()
	for _, server := range pm.engine.servers() {
		if m, known := members[server.ID]; known {
			needed = max(needed, m.Server.Expect)
		}
	}
	if needed <= 1 {
		return minVoters // starting from one server says nothing of the cluster's size
	}
	return needed
}

// superseded reports whether another disk answers under a server's node ID or at its address.
func (pm *peerManager) superseded(id raft.ServerID) bool {
	old, _ := pm.engine.server(id)
	nodeID, _ := splitID(id)
	return slices.ContainsFunc(pm.engine.servers(), func(other raft.Server) bool {
		seen := pm.statuses.get(other.ID)
		return other.ID != id && seen.answers() && (seen.status.NodeID == nodeID || hostOf(other.Address) == hostOf(old.Address))
	})
}

// nameIsTaken reports whether a server's name belongs to another agent, which is alive.
func (pm *peerManager) nameIsTaken(id raft.ServerID) bool {
	m, catalog := pm.node.members.servers()[id], pm.node.opts.Store.Snapshot()
	holder := catalog.NodeByName(m.Name)
	if holder == nil || holder.ID == m.NodeID {
		return false
	}
	owner := catalog.Owner(holder.Key())
	return owner != nil && !owner.Failed()
}

func (pm *peerManager) isReplica(id raft.ServerID) bool {
	m, known := pm.node.members.servers()[id]
	return known && m.Server.ReadReplica
}

// eligible reports whether a server may be promoted: gossip knows it, it is not leaving,
// and its name is its own.
func (pm *peerManager) eligible(id raft.ServerID) bool {
	_, known := pm.node.members.servers()[id]
	return known && !pm.nameIsTaken(id) && !pm.statuses.get(id).status.Leaving
}

// factsOf returns a peer's facts, except those about health, which autopilot supplies.
func (pm *peerManager) factsOf(id raft.ServerID) peerFacts {
	server, _ := pm.engine.server(id)
	m := pm.node.members.servers()[id]
	misaddressed := m.Status == model.MemberAlive && serverOf(m).Address != server.Address && pm.statuses.get(id).silentFor() > unreachableAfter
	return peerFacts{
		id: id, votes: server.Suffrage == raft.Voter, leads: id == pm.engine.self.ID,
		replica: pm.isReplica(id), zone: pm.zoneOf(id), misaddressed: misaddressed,
	}
}

// zoneOf prefers the catalog, which follows a tag that was set while servers ran.
// Gossip knows a server that has not registered yet.
func (pm *peerManager) zoneOf(id raft.ServerID) string {
	tag := pm.node.autopilotConfig().RedundancyZoneTag
	if tag == "" {
		return ""
	}
	nodeID, _ := splitID(id)
	if node := pm.node.opts.Store.Snapshot().Node(nodeID); node != nil && node.Meta[tag] != "" {
		return node.Meta[tag]
	}
	if m, known := pm.node.members.servers()[id]; known {
		return m.Server.Zone
	}
	return ""
}
