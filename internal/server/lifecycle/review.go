package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

// review brings one node in line with gossip.
func (s *step) review(nodeID string) {
	owner := s.catalog.Owner(nodeID)
	if owner == nil {
		s.endOutage(nodeID)
		s.admit(s.members[nodeID])
	} else if o := s.outageOf(owner); o == nil {
		s.reviewLive(owner)
	} else {
		s.claimForServer(s.members[nodeID])
		s.reviewLost(owner, o)
	}
}

// admit adds a member that makes no claim, as one without a token cannot.
func (s *step) admit(member sighting) {
	if member.Status != model.MemberAlive || member.Waiting {
		return
	}
	node := model.Node{ID: member.NodeID, Name: member.Name, Address: member.Addr.Addr().String()}
	if node.Validate() != nil {
		return
	}
	if !s.catalog.Admits(node.ID, node.Name) {
		s.agenda.at(s.now.Add(absenceGrace), node.ID) // the name may come free
		s.claimForServer(member)
	} else if s.speaksFor(member) {
		owner := model.Owner{Boot: member.Boot, Addr: member.Addr, ReapAfter: member.ReapAfter}
		s.change(state.Admission{Node: node, Owner: owner}, node.ID)
	}
}

// speaksFor reports whether gossip may stand in for a member's own claim. The
// probe keeps out ghosts, which a peer with a stale list can bring back alive.
func (s *step) speaksFor(member sighting) bool {
	// A server does not wait, so that it is in the catalog as soon as it leads.
	patient := !member.ACLs && member.Server == nil
	if patient && !s.reached(member.since.Add(claimGrace), member.NodeID) {
		return false
	}
	if slices.ContainsFunc(s.claims, func(r *Request) bool { return r.Boot() == member.Boot }) {
		s.agenda.at(s.now.Add(claimGrace), member.NodeID)
		return false
	}
	answer, known := s.ask(member.Addr, member.Boot)
	if known && answer != member.Boot {
		s.agenda.at(s.now.Add(silenceLife), member.NodeID)
	}
	return answer == member.Boot
}

func (s *step) reviewLive(owner *model.Owner) {
	if s.withhold(s.members[owner.NodeID].Boot) {
		return
	}
	if !s.catalog.ShowsLiveness(owner, true) {
		s.change(state.Liveness{Boot: owner.Boot, Alive: true, Reason: "gossip hears from it again"}, owner.NodeID)
	} else if member := s.members[owner.NodeID]; member.Boot != owner.Boot && s.speaksFor(member) {
		s.change(state.Succession{Was: owner.Boot, BootID: member.BootID}, owner.NodeID)
	}
}

func (s *step) reviewLost(owner *model.Owner, o *outage) {
	failed := s.catalog.ShowsLiveness(owner, false)
	if o.status == model.MemberFailed && !failed {
		s.change(state.Liveness{Boot: owner.Boot, Reason: "gossip stopped hearing from it"}, owner.NodeID)
		return
	}
	if !s.isDown(o) {
		return
	}
	reapAfter := ReapTimeout(s.catalog, owner, s.reapAfter)
	heir, recheck := s.heirOf(owner), absenceGrace
	var change state.NodeChange
	switch {
	case o.status == model.MemberLeft && owner.Failed() && !o.restarted:
		// A dead agent cannot leave, so autopilot or an operator has spoken for it.
		change = state.Removal{Boot: owner.Boot, Kind: model.NodeRemoved, Reason: "it had failed, and was cleaned up"}
		recheck = answerLife
	case o.status == model.MemberLeft:
		change = state.Removal{Boot: owner.Boot, Kind: model.NodeLeft, Reason: "gossip says that it left"}
		recheck = answerLife // an agent that leaves goes on answering for a moment
	case !failed:
		change = state.Liveness{Boot: owner.Boot, Reason: "it is missing from gossip and does not answer"}
	case heir != nil:
		change = state.Removal{Boot: owner.Boot, Kind: model.NodeReplaced,
			Reason: fmt.Sprintf("node %s (%s) has its address, %s", heir.Name, heir.NodeID, owner.Addr)}
	case s.reached(owner.FailedAt.Add(reapAfter), owner.NodeID):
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

func (s *step) changeIfGone(owner *model.Owner, change state.NodeChange, recheck time.Duration) {
	if gone, known := s.isGone(owner); gone {
		s.change(change, owner.NodeID)
	} else if known {
		s.agenda.at(s.now.Add(recheck), owner.NodeID)
	}
}

// heirOf returns the live member of another name at a lost node's address, as
// after a machine was reimaged. One of the same name has to claim it.
func (s *step) heirOf(owner *model.Owner) *model.Member {
	heir, ok := s.members[s.liveAt[owner.Addr]]
	if !ok || s.members[owner.NodeID].Status == model.MemberAlive ||
		strings.EqualFold(heir.Name, s.catalog.Node(owner.NodeID).Name) {
		return nil
	}
	return &heir.Member
}
