package lifecycle

import (
	"net/netip"
	"strings"
	"time"

	"muster/internal/model"
)

// An outage is the time for which gossip has not shown a node's recorded boot
// alive. It belongs to one leadership: a new leader doubts afresh.
type outage struct {
	boot   model.Boot
	addr   netip.AddrPort
	downAt time.Time          // when the boot counts as down, if a probe agrees
	status model.MemberStatus // the last that gossip reported; zero if only ever absent

	restarted bool // the status is that of a later boot, which the catalog never recorded

	// sparedUntil gives a newer boot time to claim, so that a rename is not
	// taken for a death. It is set once: an agent in a crash loop holds up nothing.
	sparedUntil time.Time
}

// outageOf returns nil while gossip vouches for owner's node.
func (s *step) outageOf(owner *model.Owner) *outage {
	member := s.members[owner.NodeID]
	recorded := member.Boot == owner.Boot
	dead := member.Status == model.MemberFailed || member.Status == model.MemberLeft
	if recorded && !dead || s.standsIn(member.Member, owner) {
		s.endOutage(owner.NodeID)
		return nil
	}
	o := s.outages[owner.NodeID]
	if o == nil || o.boot != owner.Boot {
		s.endOutage(owner.NodeID)
		o = &outage{boot: owner.Boot, addr: owner.Addr, downAt: s.now.Add(absenceGrace)}
		s.outages[owner.NodeID], s.vacated[owner.Addr] = o, owner.NodeID
	}
	switch {
	case recorded || member.Status == model.MemberLeft:
		o.status, o.downAt, o.restarted = member.Status, s.now, !recorded
	case member.Status == model.MemberAlive:
		s.spare(o)
	}
	return o
}

// standsIn reports whether member is owner's node, restarted with nothing changed.
func (s *step) standsIn(member model.Member, owner *model.Owner) bool {
	return member.Status == model.MemberAlive && member.Addr == owner.Addr &&
		strings.EqualFold(member.Name, s.catalog.Node(owner.NodeID).Name)
}

func (s *step) spare(o *outage) {
	if o != nil && o.sparedUntil.IsZero() {
		o.sparedUntil = s.now.Add(absenceGrace)
	}
}

func (s *step) endOutage(nodeID string) {
	if o := s.outages[nodeID]; o != nil && s.vacated[o.addr] == nodeID {
		delete(s.vacated, o.addr)
	}
	delete(s.outages, nodeID)
}

// isDown reports whether an outage has lasted long enough to act on.
func (s *step) isDown(o *outage) bool {
	return o != nil && s.reached(o.downAt, o.boot.NodeID) && s.reached(o.sparedUntil, o.boot.NodeID)
}

// isGone reports whether a probe has shown that owner's agent no longer answers
// under its name. Known is false while the probe is out.
func (s *step) isGone(owner *model.Owner) (gone, known bool) {
	answer, known := s.ask(owner.Addr, owner.Boot)
	switch {
	case !known:
		return false, false
	case answer.NodeID != owner.NodeID:
		return true, true
	case answer == owner.Boot:
		return false, true
	}
	// A later boot keeps the node, unless gossip shows that it wants another name.
	member := s.members[owner.NodeID]
	return member.Boot == answer && !strings.EqualFold(member.Name, s.catalog.Node(owner.NodeID).Name), true
}
