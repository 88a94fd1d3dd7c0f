package lifecycle

import (
	"net/netip"
	"strings"
	"time"

	"muster/internal/model"
)

// An outage is a period in which a node's owner is not listed as alive. Outages are
// not stored. A new leader starts each one again, which can only delay a decision.
type outage struct {
	boot   model.Boot
	addr   netip.AddrPort
	downAt time.Time          // when the boot counts as down, if a probe agrees
	status model.MemberStatus // the last that gossip reported; zero if only ever absent

	restarted bool // the status is that of a later boot, which the catalog never recorded

	// graceUntil gives a newer boot time to claim, so that a rename is not taken for a
	// death. It is set only once, so an agent in a crash loop cannot extend it.
	graceUntil time.Time
}

// outageOf starts, updates or ends the outage of owner's node, and returns it. It
// returns nil while gossip shows the node alive.
func (s *step) outageOf(owner *model.Owner) *outage {
	member := s.member(owner.NodeID)
	recorded := member.Boot == owner.Boot
	dead := member.Status == model.MemberFailed || member.Status == model.MemberLeft
	if recorded && !dead || s.isPlainRestart(member.Member, owner) {
		s.endOutage(owner.NodeID)
		return nil
	}
	o := s.outages[owner.NodeID]
	if o == nil || o.boot != owner.Boot {
		s.endOutage(owner.NodeID)
		o = &outage{boot: owner.Boot, addr: owner.Addr, downAt: s.now.Add(absenceGrace)}
		s.outages[owner.NodeID], s.lostAt[owner.Addr] = o, owner.NodeID
	}
	switch {
	case recorded || member.Status == model.MemberLeft:
		o.status, o.downAt, o.restarted = member.Status, s.now, !recorded
	case member.Status == model.MemberAlive:
		s.grantGrace(o)
	}
	return o
}

// isPlainRestart reports whether member is owner's node, alive under the same name and
// address.
func (s *step) isPlainRestart(member model.Member, owner *model.Owner) bool {
	return member.Status == model.MemberAlive && member.Addr == owner.Addr &&
		strings.EqualFold(member.Name, s.catalog.Node(owner.NodeID).Name)
}

func (s *step) grantGrace(o *outage) {
	if o != nil && o.graceUntil.IsZero() {
		o.graceUntil = s.now.Add(absenceGrace)
	}
}

func (s *step) endOutage(nodeID string) {
	if o := s.outages[nodeID]; o != nil && s.lostAt[o.addr] == nodeID {
		delete(s.lostAt, o.addr)
	}
	delete(s.outages, nodeID)
}

// isDown reports whether an outage has lasted long enough to act on. If it has not, the
// node is reviewed when it will have.
func (s *step) isDown(o *outage) bool {
	return o != nil && s.dueOrSchedule(o.downAt, o.boot.NodeID) && s.dueOrSchedule(o.graceUntil, o.boot.NodeID)
}

// isGone reports whether a probe has shown that owner's agent no longer answers under
// its name. Known is false until the probe's result is in.
func (s *step) isGone(owner *model.Owner) (gone, known bool) {
	answer, known := s.whoAnswers(ProbeOf(owner))
	switch {
	case !known:
		return false, false
	case answer.NodeID != owner.NodeID:
		return true, true
	case answer == owner.Boot:
		return false, true
	}
	// A later boot keeps the node, unless gossip shows that it wants another name.
	member := s.member(owner.NodeID)
	return member.Boot == answer && !strings.EqualFold(member.Name, s.catalog.Node(owner.NodeID).Name), true
}
