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

// promoter puts autopilot's questions to planSeats.
type promoter struct{ *steward }

func (promoter) GetServerExt(*autopilot.Config, *autopilot.ServerState) any { return nil }
func (promoter) GetStateExt(*autopilot.Config, *autopilot.State) any        { return nil }
func (promoter) IsPotentialVoter(kind autopilot.NodeType) bool              { return kind != readReplica }

// GetNodeTypes changes nothing, as KnownServers has given the types.
func (promoter) GetNodeTypes(*autopilot.Config, *autopilot.State) map[raft.ServerID]autopilot.NodeType {
	return nil
}

func (p promoter) CalculatePromotionsAndDemotions(c *autopilot.Config, view *autopilot.State) autopilot.RaftChanges {
	var seats []seat
	canShrink := len(p.engine.voters()) > p.neededVoters(c)
	for _, server := range p.engine.servers() {
		seat, seen := p.seatOf(server.ID), view.Servers[server.ID]
		if seen == nil || seen.HasVotingRights() != seat.votes {
			return autopilot.RaftChanges{} // the view is behind the configuration
		}
		seat.stray = seat.stray && canShrink // like a dead voter, it may be needed when it is back
		seat.healthy = seen.Health.Healthy
		seat.ready = seen.Health.IsStable(time.Now(), view.ServerStabilizationTime(c)) && p.eligible(server.ID)
		seat.down = !seat.healthy && (seen.Server.NodeStatus != autopilot.NodeAlive || time.Since(seen.Health.StableSince) > c.ServerStabilizationTime)
		seats = append(seats, seat)
	}
	changes, refused := planSeats(seats, int(c.MinQuorum))
	for _, seat := range seats {
		var err error
		if slices.Contains(refused, seat.id) {
			err = errors.New(p.node.nameOf(seat.id) + " keeps its vote although " + seat.demotionReason())
		}
		p.warn("demote "+seat.id, "refused a demotion that would leave no safe quorum", err)
	}
	return changes
}

// FilterFailedServerRemovals spares a server that may only be restarting, and a voter
// that the cluster cannot do without.
func (p promoter) FilterFailedServerRemovals(c *autopilot.Config, _ *autopilot.State, failed *autopilot.FailedServers) *autopilot.FailedServers {
	spared := func(s *autopilot.Server) bool {
		silence := p.roll.get(s.ID).silentFor()
		return silence == 0 || silence < max(c.ServerStabilizationTime, reportAfter) && !p.superseded(s.ID)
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

// leastVoters is the smallest cluster that survives a failure. Two voters need the
// same quorum as three, so removing the third gains nothing.
const leastVoters = 3

// neededVoters returns how many voters must remain after a dead one is removed. A
// removed server can be admitted again only by a leader, so a cluster that shrank may
// have no quorum with the very servers that would have been one.
func (s *steward) neededVoters(c *autopilot.Config) int {
	if c.MinQuorum > 0 {
		return 0 // autopilot keeps to that
	}
	// Any peer's setting counts, since the leader may have joined later without one.
	needed, members := s.node.opts.Expect, s.node.peers.servers()
	for _, server := range s.engine.servers() {
		if m, known := members[server.ID]; known {
			needed = max(needed, m.Server.Expect)
		}
	}
	if needed <= 1 {
		return leastVoters // starting from one server says nothing of the cluster's size
	}
	return needed
}

// superseded reports whether another disk answers under a server's node ID or at its address.
func (s *steward) superseded(id raft.ServerID) bool {
	old, _ := s.engine.server(id)
	nodeID, _ := splitID(id)
	return slices.ContainsFunc(s.engine.servers(), func(other raft.Server) bool {
		seen := s.roll.get(other.ID)
		return other.ID != id && seen.answers() && (seen.status.NodeID == nodeID || hostOf(other.Address) == hostOf(old.Address))
	})
}

// lacksName reports whether a server's name belongs to another agent, which is alive.
func (s *steward) lacksName(id raft.ServerID) bool {
	m, catalog := s.node.peers.servers()[id], s.node.opts.Store.Snapshot()
	holder := catalog.NodeByName(m.Name)
	if holder == nil || holder.ID == m.NodeID {
		return false
	}
	owner := catalog.Owner(holder.Key())
	return owner != nil && !owner.Failed()
}

func (s *steward) isReplica(id raft.ServerID) bool {
	m, known := s.node.peers.servers()[id]
	return known && m.Server.ReadReplica
}

// eligible reports whether a server is known, means to stay, and does not wait
// for another node's name.
func (s *steward) eligible(id raft.ServerID) bool {
	_, known := s.node.peers.servers()[id]
	return known && !s.lacksName(id) && !s.roll.get(id).status.Leaving
}

// seatOf fills in all of a seat but its health.
func (s *steward) seatOf(id raft.ServerID) seat {
	server, _ := s.engine.server(id)
	m := s.node.peers.servers()[id]
	stray := m.Status == model.MemberAlive && serverOf(m).Address != server.Address && s.roll.get(id).silentFor() > reportAfter
	return seat{
		id: id, votes: server.Suffrage == raft.Voter, leads: id == s.engine.self.ID,
		replica: s.isReplica(id), zone: s.zoneOf(id), stray: stray,
	}
}

// zoneOf prefers the catalog, which follows a tag that was set while servers ran.
// Gossip knows a server that has not registered yet.
func (s *steward) zoneOf(id raft.ServerID) string {
	tag := s.node.autopilotConfig().RedundancyZoneTag
	if tag == "" {
		return ""
	}
	nodeID, _ := splitID(id)
	if node := s.node.opts.Store.Snapshot().Node(nodeID); node != nil && node.Meta[tag] != "" {
		return node.Meta[tag]
	}
	if m, known := s.node.peers.servers()[id]; known {
		return m.Server.Zone
	}
	return ""
}
