package consensus

import (
	"slices"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"
)

// A seat is what decides whether a peer should vote.
type seat struct {
	id      raft.ServerID
	votes   bool
	leads   bool
	replica bool
	zone    string
	stray   bool // it has moved to an address where the leader does not find it

	healthy bool
	ready   bool // healthy for long enough to be promoted
	down    bool // unhealthy for long enough to be replaced
}

func (s seat) demotionReason() string {
	switch {
	case s.replica:
		return "it is configured as a read replica"
	case s.stray:
		return "it does not answer at its new advertised address"
	}
	return "its redundancy zone, " + s.zone + ", has another voter"
}

// planSeats returns the next step towards the voters that there should be, and
// those that should not vote but cannot be spared. Promotions come first, and
// then one demotion at a time.
func planSeats(seats []seat, minQuorum int) (changes autopilot.RaftChanges, refused []raft.ServerID) {
	holders := zoneHolders(seats)
	wanted := func(s seat) bool { return !s.replica && !s.stray && (s.zone == "" || holders[s.zone].id == s.id) }
	for _, s := range seats {
		if !s.votes && s.ready && wanted(s) {
			changes.Promotions = append(changes.Promotions, s.id)
		}
	}
	if len(changes.Promotions) > 0 {
		return changes, nil
	}

	for _, s := range seats {
		if !s.votes || wanted(s) {
			continue
		}
		rest := slices.DeleteFunc(slices.Clone(seats), func(other seat) bool { return !other.votes || other.id == s.id })
		heir := slices.IndexFunc(rest, func(other seat) bool { return other.healthy && wanted(other) })
		switch {
		case heir < 0 || len(rest) < minQuorum || count(rest, func(other seat) bool { return other.healthy }) < quorum(len(rest)):
			refused = append(refused, s.id)
		case s.leads:
			changes.Leader = rest[heir].id
		default:
			return autopilot.RaftChanges{Demotions: []raft.ServerID{s.id}}, refused
		}
	}
	return changes, refused
}

// zoneHolders picks the one voter of each redundancy zone.
func zoneHolders(seats []seat) map[string]seat {
	rank := func(s seat) int {
		return slices.Index([]bool{s.leads, s.votes && s.healthy, s.votes && !s.down, s.ready, s.votes, true}, true)
	}
	holders := map[string]seat{}
	for _, s := range seats {
		if best, found := holders[s.zone]; !s.replica && !s.stray && (!found || rank(s) < rank(best)) {
			holders[s.zone] = s
		}
	}
	return holders
}
