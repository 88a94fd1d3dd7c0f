package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

// review brings one node in line with the member list.
func (s *step) review(nodeID string) {
	owner := s.catalog.Owner(nodeID)
	if owner == nil {
		s.endOutage(nodeID)
		s.admit(s.member(nodeID))
		return
	}
	o := s.outageOf(owner)
	if o == nil {
		s.reviewLive(owner)
		return
	}
	s.claimForServer(s.member(nodeID))
	s.reviewLost(owner, o)
}

// admit adds a member to the catalog without a claim, since an agent with no token
// cannot make one. It takes nothing from any other node: both the name and the ID must
// be unused.
func (s *step) admit(member Sighting) {
	if !member.heard() || member.Waiting {
		return
	}
	node := model.Node{ID: member.NodeID, Name: member.Name, Address: member.Addr.Addr().String()}
	if node.Validate() != nil {
		return
	}
	if !s.catalog.Admits(node.ID, node.Name) {
		s.schedule.at(s.now.Add(absenceGrace), node.ID) // the name may come free
		s.claimForServer(member)
		return
	}
	if s.mayActWithoutClaim(member) {
		owner := model.Owner{Boot: member.Boot, Addr: member.Addr, ReapAfter: member.ReapAfter, Attached: member.Attached}
		s.change(state.Admission{Node: node, Owner: owner}, node.ID)
	}
}

// mayActWithoutClaim reports whether gossip's word may stand in for a member's own
// claim. If not yet, it arranges another review. The member must answer a probe,
// because an agent with an outdated list can report a dead one as alive.
func (s *step) mayActWithoutClaim(member Sighting) bool {
	// With ACLs, the claim may never come. A server is not waited for either, so that
	// it is in the catalog as soon as it leads.
	expectsClaim := !member.ACLs && member.Server == nil
	if expectsClaim && !s.dueOrSchedule(member.Since.Add(claimGrace), member.NodeID) {
		return false
	}
	if s.claiming[member.Boot] {
		s.schedule.at(s.now.Add(claimGrace), member.NodeID)
		return false
	}
	if member.Attached {
		return member.heard() // a server has heard it in the last seconds, not at second hand
	}
	answer, known := s.whoAnswers(Probe{Addr: member.Addr, For: member.Boot})
	if known && answer != member.Boot {
		s.schedule.at(s.now.Add(silenceTTL), member.NodeID)
	}
	return answer == member.Boot
}

// reviewLive brings back a failed node that gossip shows alive, or records its new
// boot.
func (s *step) reviewLive(owner *model.Owner) {
	member := s.member(owner.NodeID)
	if !member.heard() {
		return // it is neither failed nor known to be back
	}
	withholding := s.withholdChecks(member.Boot)
	if withholding {
		return
	}
	if !s.catalog.ShowsLiveness(owner, true) {
		s.change(state.Liveness{Boot: owner.Boot, Alive: true, Reason: witness(owner) + " hears from it again"}, owner.NodeID)
	} else if member.Boot != owner.Boot && s.mayActWithoutClaim(member) {
		s.change(state.Restart{Was: owner.Boot, BootID: member.BootID, Attached: member.Attached}, owner.NodeID)
	}
}

// reviewLost marks as failed, or removes, a node that gossip does not show alive.
//
// Gossip's word is enough to mark a node as failed, since other members have tried to
// reach it too. Absence from gossip is not, and neither is enough for a removal, which
// deletes the node's services. Those go through changeIfGone, which probes first. The
// time to reap counts from the failure stored in the catalog, so a change of leader
// does not restart it.
func (s *step) reviewLost(owner *model.Owner, o *outage) {
	failed := s.catalog.ShowsLiveness(owner, false)
	if o.status == model.MemberFailed && !failed {
		s.change(state.Liveness{Boot: owner.Boot, Reason: witness(owner) + " stopped hearing from it"}, owner.NodeID)
		return
	}
	if !s.isDown(o) {
		return
	}
	reapAfter := ReapTimeout(s.catalog, owner, s.reapAfter)
	occupant, recheck := s.newOccupant(owner), absenceGrace
	var change state.NodeChange
	switch {
	case o.status == model.MemberLeft && owner.Failed() && !o.restarted:
		// A dead agent cannot leave, so autopilot or an operator has spoken for it.
		change = state.Removal{Boot: owner.Boot, Kind: model.NodeRemoved, Reason: "it had failed, and was cleaned up"}
		recheck = answerTTL
	case o.status == model.MemberLeft:
		change = state.Removal{Boot: owner.Boot, Kind: model.NodeLeft, Reason: witness(owner) + " says that it left"}
		recheck = answerTTL // an agent that leaves goes on answering for a moment
	case !failed && owner.Attached:
		change = state.Liveness{Boot: owner.Boot, Reason: "it is attached to no server"}
	case !failed:
		change = state.Liveness{Boot: owner.Boot, Reason: "it is missing from gossip and does not answer"}
	case occupant != nil:
		change = state.Removal{Boot: owner.Boot, Kind: model.NodeReplaced,
			Reason: fmt.Sprintf("node %s (%s) has its address, %s", occupant.Name, occupant.NodeID, owner.Addr)}
	case s.dueOrSchedule(owner.FailedAt.Add(reapAfter), owner.NodeID):
		change = state.Removal{Boot: owner.Boot, Kind: model.NodeReaped, Reason: fmt.Sprintf("it had been failed for %s", reapAfter)}
	default:
		return
	}
	s.changeIfGone(owner, change, recheck)
}

// ReapTimeout returns how long owner's node stays in the catalog after it fails,
// given the leader's reconnect_timeout.
func ReapTimeout(catalog *state.Snapshot, owner *model.Owner, reconnectTimeout time.Duration) time.Duration {
	timeout := cmp.Or(owner.ReapAfter, reconnectTimeout)
	if catalog.Service(owner.NodeID, model.ServerServiceName) != nil {
		return max(timeout, minServerReap)
	}
	return timeout
}

// changeIfGone plans a change if a probe finds owner's agent gone. If the agent
// answers, its node is reviewed again after recheck.
func (s *step) changeIfGone(owner *model.Owner, change state.NodeChange, recheck time.Duration) {
	gone, known := s.isGone(owner)
	if gone {
		s.change(change, owner.NodeID)
	} else if known {
		s.schedule.at(s.now.Add(recheck), owner.NodeID)
	}
}

// newOccupant returns the live member of another name at a lost node's address, as
// after a machine was reimaged. A member of the same name does not count: it has to
// claim that name.
func (s *step) newOccupant(owner *model.Owner) *model.Member {
	occupant, ok := s.members[s.liveAt[owner.Addr]]
	if !ok || owner.Attached {
		occupant, ok = s.attachedOccupant(owner)
	}
	if !ok || s.member(owner.NodeID).Status == model.MemberAlive ||
		strings.EqualFold(occupant.Name, s.catalog.Node(owner.NodeID).Name) {
		return nil
	}
	return &occupant.Member
}

// attachedOccupant returns the attached client that has taken a lost node's address.
// Nothing listens there, so several can have the same one. It must be the only one, and
// must have started after the node was lost.
func (s *step) attachedOccupant(owner *model.Owner) (Sighting, bool) {
	lost, there := s.member(owner.NodeID), s.attachedAt[owner.Addr]
	if len(there) != 1 || lost.BehindNAT {
		return Sighting{}, false
	}
	occupant := s.member(slices.Collect(maps.Keys(there))[0])
	return occupant, occupant.Since.After(cmp.Or(lost.LostAt, owner.FailedAt))
}

// witness names who knows whether a node is alive, for the reasons in its history.
func witness(owner *model.Owner) string {
	if owner.Attached {
		return "its server"
	}
	return "gossip"
}
