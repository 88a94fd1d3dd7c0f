package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"muster/internal/model"
)

// A Sighting is what gossip or the Roll knows of one boot.
type Sighting struct {
	model.Member
	Since time.Time // when gossip first showed it, or when an attached client started

	// These are for an attached client that no server hears. It keeps the status alive
	// until the Roll fails it.
	Loss      Loss
	LostAt    time.Time // when it was last heard, if that is known
	Restarted bool      // another boot of its node has succeeded it
}

// heard reports whether the boot is alive, and not only presumed to be.
func (s Sighting) heard() bool { return s.Status == model.MemberAlive && s.Loss == 0 }

// succeeds reports whether s is a restart of a missing boot of the same node. A boot that
// ran beside it, or that has been refused, is a clone.
func (s Sighting) succeeds(missing Sighting) bool {
	return s.heard() && !s.Waiting && s.Boot != missing.Boot && s.Since.After(missing.LostAt)
}

// current returns the boot that stands for a node. The owner may be nil.
//
// A live owner wins, so a clone displaces nobody, even while the owner reconnects. After a
// restart it gives way at once. Of the dead boots the latest wins, since it shows how the
// node ended.
func current(boots []Sighting, owner *model.Owner) Sighting {
	const (
		liveOwner = iota
		live
		closed
		dead
		deadOfOtherKind // from before the node's agent began or stopped gossiping
	)
	rank := func(s Sighting) int {
		switch {
		case s.Status != model.MemberAlive && owner != nil && s.Attached != owner.Attached:
			return deadOfOtherKind
		case s.Status != model.MemberAlive:
			return dead
		case owner != nil && s.Boot == owner.Boot && !s.Restarted:
			return liveOwner
		case s.Loss == Closed:
			return closed
		}
		return live
	}
	return slices.MinFunc(boots, func(a, b Sighting) int {
		byAge := a.Since.Compare(b.Since)
		if rank(a) > live {
			byAge = -byAge
		}
		return cmp.Or(cmp.Compare(rank(a), rank(b)), byAge, cmp.Compare(a.BootID, b.BootID))
	})
}
