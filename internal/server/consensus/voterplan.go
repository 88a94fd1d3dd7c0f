package consensus

import (
	"slices"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"
)

// peerFacts are what decides whether a peer should vote.
type peerFacts struct {
	id           raft.ServerID
	votes        bool
	leads        bool
	replica      bool
	zone         string
	misaddressed bool // it has moved to an address where the leader does not find it

	healthy bool
	ready   bool // healthy for long enough to be promoted
	down    bool // unhealthy for long enough to be replaced
}

func (p peerFacts) demotionReason() string {
	switch {
	case p.replica:
		return "it is configured as a read replica"
	case p.misaddressed:
		return "it does not answer at its new advertised address"
	}
	return "its redundancy zone, " + p.zone + ", has another voter"
}

// planVoters returns the next step towards the wanted set of voters, and the voters that
// should be demoted but cannot be spared.
//
// Promotions come before any demotion, so a replacement votes before the server that it
// replaces stops. Demotions come one at a time, and only if the remaining voters are at
// least minQuorum and have a healthy quorum among them. The leader is never demoted: it
// transfers leadership, and the next leader demotes it.
func planVoters(peers []peerFacts, minQuorum int) (changes autopilot.RaftChanges, refused []raft.ServerID) {
	byZone := zoneVoters(peers)
	wanted := func(p peerFacts) bool {
		return !p.replica && !p.misaddressed && (p.zone == "" || byZone[p.zone].id == p.id)
	}
	for _, p := range peers {
		if !p.votes && p.ready && wanted(p) {
			changes.Promotions = append(changes.Promotions, p.id)
		}
	}
	if len(changes.Promotions) > 0 {
		return changes, nil
	}

	for _, p := range peers {
		if !p.votes || wanted(p) {
			continue
		}
		rest := slices.DeleteFunc(slices.Clone(peers), func(other peerFacts) bool { return !other.votes || other.id == p.id })
		transferee := slices.IndexFunc(rest, func(other peerFacts) bool { return other.healthy && wanted(other) })
		healthy := count(rest, func(other peerFacts) bool { return other.healthy })
		switch {
		case transferee < 0 || len(rest) < minQuorum || healthy < quorum(len(rest)):
			refused = append(refused, p.id)
		case p.leads:
			changes.Leader = rest[transferee].id
		default:
			return autopilot.RaftChanges{Demotions: []raft.ServerID{p.id}}, refused
		}
	}
	return changes, refused
}

// zoneVoters picks the one voter of each redundancy zone.
func zoneVoters(peers []peerFacts) map[string]peerFacts {
	byZone := map[string]peerFacts{}
	for _, p := range peers {
		if p.replica || p.misaddressed {
			continue
		}
		if best, found := byZone[p.zone]; !found || p.zoneRank() < best.zoneRank() {
			byZone[p.zone] = p
		}
	}
	return byZone
}

// The peer with the lowest rank is its zone's voter. A voter keeps its place while it is
// briefly unhealthy, so that the vote does not move back and forth.
const (
	rankLeader = iota
	rankHealthyVoter
	rankBrieflyUnhealthyVoter
	rankReadyNonVoter
	rankDownVoter
	rankOther
)

func (p peerFacts) zoneRank() int {
	switch {
	case p.leads:
		return rankLeader
	case p.votes && p.healthy:
		return rankHealthyVoter
	case p.votes && !p.down:
		return rankBrieflyUnhealthyVoter
	case p.ready:
		return rankReadyNonVoter
	case p.votes:
		return rankDownVoter
	}
	return rankOther
}
