package lifecycle

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

const (
	// ProbeTimeout is how long the caller waits for an answer to a probe.
	ProbeTimeout = 2 * time.Second

	// absenceGrace is how long a boot may be missing from gossip before it is probed,
	// and how long a restarted agent has to claim its node.
	absenceGrace = 5 * time.Second

	// claimGrace is how long to wait for a new member's own claim. Adding it on
	// gossip's word first would cost a second write.
	claimGrace = time.Second

	// claimHold is how long a claim that cannot be granted stays open before it is
	// refused. It sets the pace at which waiting agents claim again, and keeps the
	// claims of a name swap open at the same time.
	claimHold = time.Second

	// minServerReap keeps a reconnect_timeout meant for clients from removing a
	// server. Gossip has the same floor.
	minServerReap = 8 * time.Hour

	// sweepInterval is how often every node is looked at, to mend what was
	// changed through the catalog's API.
	sweepInterval = time.Minute
)

// A Plan is what the leader should do next.
type Plan struct {
	Changes []state.NodeChange // independent of each other; apply them before the next Step
	Probes  []Probe            // report each with Probed
	Answers []Answer
	Next    time.Time // when to Step again if nothing else happens
}

// A Planner holds what one leadership has learnt about the nodes. Apart from
// the sweep, a Step looks only at nodes that something has happened to.
type Planner struct {
	// IsPeer reports whether a server is in the Raft configuration. It may be nil.
	IsPeer func(model.Member) bool

	reapAfter time.Duration

	members  map[string]Sighting       // of gossip, by node ID
	liveAt   map[netip.AddrPort]string // the ID of the live member of gossip at an address
	attached map[string][]Sighting     // by node ID
	// attachedAt has the IDs of the attached clients that are heard at an address, without
	// those behind NAT.
	attachedAt map[netip.AddrPort]map[string]bool
	outages    map[string]*outage        // by node ID
	lostAt     map[netip.AddrPort]string // the ID of the node that was lost at an address
	claims     []*Request
	probes     map[Probe]probeResult
	schedule   schedule

	history   string
	nextSweep time.Time
}

// NewPlanner returns a planner that removes a failed node after reapAfter,
// unless the node asked for another timeout.
func NewPlanner(reapAfter time.Duration) *Planner {
	return &Planner{
		reapAfter:  reapAfter,
		members:    map[string]Sighting{},
		attached:   map[string][]Sighting{},
		attachedAt: map[netip.AddrPort]map[string]bool{},
		liveAt:     map[netip.AddrPort]string{},
		outages:    map[string]*outage{},
		lostAt:     map[netip.AddrPort]string{},
		probes:     map[Probe]probeResult{},
		schedule:   newSchedule(),
	}
}

// Observe takes gossip's whole list, with one member per node ID.
func (p *Planner) Observe(members []model.Member, now time.Time) {
	for _, member := range members {
		old := p.members[member.NodeID]
		if old.Member == member {
			continue
		}
		p.dropMember(member.NodeID)
		if old.Boot != member.Boot {
			old.Since = now
		}
		p.members[member.NodeID] = Sighting{Member: member, Since: old.Since}
		if member.Status == model.MemberAlive && !member.Waiting {
			p.liveAt[member.Addr] = member.NodeID
			p.reviewLostAt(member.Addr)
		}
	}
	if len(p.members) == len(members) {
		return
	}
	listed := make(map[string]bool, len(members))
	for _, member := range members {
		listed[member.NodeID] = true
	}
	for nodeID := range p.members {
		if !listed[nodeID] {
			p.dropMember(nodeID)
		}
	}
}

func (p *Planner) dropMember(nodeID string) {
	if addr := p.members[nodeID].Addr; p.liveAt[addr] == nodeID {
		delete(p.liveAt, addr)
	}
	delete(p.members, nodeID)
	p.schedule.now(nodeID)
}

// ObserveAttached takes all that the Roll has of one node.
func (p *Planner) ObserveAttached(nodeID string, boots []Sighting) {
	for _, old := range p.attached[nodeID] {
		delete(p.attachedAt[old.Addr], nodeID)
		if len(p.attachedAt[old.Addr]) == 0 {
			delete(p.attachedAt, old.Addr)
		}
	}
	p.attached[nodeID] = boots
	if len(boots) == 0 {
		delete(p.attached, nodeID)
	}
	for _, boot := range boots {
		if !boot.heard() || boot.Waiting || boot.BehindNAT {
			continue
		}
		if p.attachedAt[boot.Addr] == nil {
			p.attachedAt[boot.Addr] = map[string]bool{}
		}
		p.attachedAt[boot.Addr][nodeID] = true
		p.reviewLostAt(boot.Addr)
	}
	p.schedule.now(nodeID)
}

func (p *Planner) reviewLostAt(addr netip.AddrPort) {
	if lost, ok := p.lostAt[addr]; ok {
		p.schedule.now(lost)
	}
}

// step is one call of Step.
type step struct {
	*Planner
	catalog  *state.Snapshot
	now      time.Time
	plan     Plan
	changed  map[string]bool     // nodes that the plan changes, which get no second change
	claiming map[model.Boot]bool // boots whose claims are still open
}

// member returns the boot that stands for a node, whether it gossips or is attached.
func (s *step) member(nodeID string) Sighting {
	gossiped, gossips := s.members[nodeID]
	boots := s.attached[nodeID]
	if len(boots) == 0 {
		return gossiped
	}
	if gossips {
		boots = append(slices.Clip(boots), gossiped)
	}
	return current(boots, s.catalog.Owner(nodeID))
}

// Step decides what can be decided now.
func (p *Planner) Step(catalog *state.Snapshot, now time.Time) Plan {
	s := &step{Planner: p, catalog: catalog, now: now, changed: map[string]bool{}, claiming: map[model.Boot]bool{}}
	maps.DeleteFunc(p.probes, func(_ Probe, result probeResult) bool { return result.expired(now) })
	if !now.Before(p.nextSweep) || catalog.History() != p.history {
		s.sweep()
	}
	s.plan.Next = p.nextSweep
	s.decideClaims()
	for _, r := range s.claims {
		s.claiming[r.Boot()] = true
	}
	for _, nodeID := range p.schedule.takeDue(now) {
		if !s.changed[nodeID] {
			s.review(nodeID)
		}
	}
	// Reviewing each changed node again shows whether the change was applied, and
	// schedules what follows from it.
	for _, nodeID := range slices.Sorted(maps.Keys(s.changed)) {
		p.schedule.now(nodeID)
	}
	if next, ok := p.schedule.next(); ok {
		s.wakeBy(next)
	}
	return s.plan
}

// sweep has every node reviewed. It also runs after a restore, which may have changed
// any of them.
func (s *step) sweep() {
	s.history, s.nextSweep = s.catalog.History(), s.now.Add(sweepInterval)
	for nodeID := range s.catalog.Owners() {
		s.schedule.now(nodeID)
	}
	for nodeID := range s.members {
		s.schedule.now(nodeID)
	}
	for nodeID := range s.attached {
		s.schedule.now(nodeID)
	}
	for nodeID := range s.outages {
		s.schedule.now(nodeID)
	}
}

func (s *step) change(change state.NodeChange, keys ...string) {
	s.plan.Changes = append(s.plan.Changes, change)
	for _, key := range keys {
		s.changed[key] = true
	}
}

func (s *step) wakeBy(t time.Time) {
	if t.Before(s.plan.Next) {
		s.plan.Next = t
	}
}

// dueOrSchedule reports whether t has come. If not, it has the node reviewed at t.
func (s *step) dueOrSchedule(t time.Time, nodeID string) bool {
	if s.now.Before(t) {
		s.schedule.at(t, nodeID)
		return false
	}
	return true
}
