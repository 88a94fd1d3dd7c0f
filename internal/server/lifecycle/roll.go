package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

// A Loss is how a server stopped hearing an attached client.
type Loss uint8

// The kinds of loss.
const (
	Closed   Loss = iota + 1 // the client's end closed the connection, and the server is alive to say so
	Silent                   // its heartbeats stopped
	Orphaned                 // its server is gone or let it go, which says nothing of the client
	Departed                 // it said that it is leaving
)

// A Holder stands for one server's stream of news about its clients. A server that
// connects again is a new Holder, and begins by naming all of its clients.
type Holder uint64

// A Roll is one server's list of the datacenter's attached clients. Every server keeps
// one, from the news of all, so a new leader has nothing to rebuild.
//
// A client is heard while any server holds it. It moves by attaching to the new server
// before it lets go of the old one, so the order in which their news arrives does not
// matter. When no server holds it, it is missing, and missing.go says when it fails.
type Roll struct {
	reapAfter time.Duration

	nodes   map[string][]*rollEntry // by node ID; at most one of a node's boots is dead
	held    map[Holder]map[model.Boot]*rollEntry
	live    int             // entries that are heard or missing
	reaping schedule        // when each node's dead boot is forgotten
	changed map[string]bool // by node ID; nil unless this server leads
	census  census
	absences
}

type rollEntry struct {
	Sighting
	holders  []Holder
	expected bool // known only from the catalog
}

// NewRoll returns a roll that forgets a dead client after reapAfter, unless the client
// asked for another timeout.
func NewRoll(reapAfter time.Duration) *Roll {
	return &Roll{
		reapAfter: reapAfter,
		nodes:     map[string][]*rollEntry{},
		held:      map[Holder]map[model.Boot]*rollEntry{},
		reaping:   newSchedule(),
		absences:  absences{missing: map[*rollEntry]*absence{}},
	}
}

func (r *Roll) find(boot model.Boot) *rollEntry {
	for _, e := range r.nodes[boot.NodeID] {
		if e.Boot == boot {
			return e
		}
	}
	return nil
}

// Heard records that a server hears a client which started at the given time. It also
// takes a change in what the client advertises.
func (r *Roll) Heard(by Holder, member model.Member, started time.Time) {
	e := r.find(member.Boot)
	if e == nil {
		e = &rollEntry{}
		r.nodes[member.NodeID] = append(r.nodes[member.NodeID], e)
	}
	if e.Status == model.MemberLeft {
		return // late news from a server that it had moved away from
	}
	if e.Status != model.MemberAlive {
		r.live++
	}
	r.noteReturn(e)
	member.Status, member.Attached = model.MemberAlive, true
	e.Sighting, e.expected = Sighting{Member: member, Since: started}, false
	if !slices.Contains(e.holders, by) {
		e.holders = append(e.holders, by)
	}
	if r.held[by] == nil {
		r.held[by] = map[model.Boot]*rollEntry{}
	}
	r.held[by][member.Boot] = e
	r.noteRestart(e)
	r.touch(member.NodeID)
}

// Lost records that a server no longer hears a client, which it last heard at lastHeard.
func (r *Roll) Lost(by Holder, boot model.Boot, loss Loss, lastHeard time.Time) {
	e := r.held[by][boot]
	if e == nil {
		return
	}
	delete(r.held[by], boot)
	e.holders = slices.DeleteFunc(e.holders, func(h Holder) bool { return h == by })
	switch {
	case loss == Departed:
		r.bury(e, model.MemberLeft, lastHeard)
	case len(e.holders) == 0:
		e.LostAt = lastHeard
		r.noteMissing(e, loss)
	}
}

// Drop records that a server's news has ended.
func (r *Roll) Drop(by Holder, now time.Time) {
	for boot := range r.held[by] {
		r.Lost(by, boot, Orphaned, now)
	}
	delete(r.held, by)
}

// bury makes an entry its node's dead boot. One that was waiting for a name was never
// listed, so nothing of it is kept.
func (r *Roll) bury(e *rollEntry, status model.MemberStatus, at time.Time) {
	for _, holder := range e.holders {
		delete(r.held[holder], e.Boot)
	}
	if e.Status == model.MemberAlive {
		r.live--
	}
	r.endAbsence(e)
	e.Status, e.holders = status, nil
	r.touch(e.NodeID)
	if e.Waiting {
		r.remove(e.NodeID, func(other *rollEntry) bool { return other == e })
		return
	}
	// After a restart, the new boot can leave before the old one has been failed.
	latest := e
	for _, other := range r.nodes[e.NodeID] {
		if other.Status != model.MemberAlive && other.Since.After(latest.Since) {
			latest = other
		}
	}
	r.remove(e.NodeID, func(other *rollEntry) bool { return other != latest && other.Status != model.MemberAlive })
	if latest == e {
		r.reaping.cancel(e.NodeID)
		r.reaping.at(at.Add(cmp.Or(e.ReapAfter, r.reapAfter)), e.NodeID)
	}
}

// remove forgets those of a node's boots that match. They must not be held or missing.
func (r *Roll) remove(nodeID string, match func(*rollEntry) bool) {
	r.nodes[nodeID] = slices.DeleteFunc(r.nodes[nodeID], match)
	if len(r.nodes[nodeID]) == 0 {
		delete(r.nodes, nodeID)
		r.reaping.cancel(nodeID)
	}
	r.touch(nodeID)
}

// Prune forgets a boot now, unless it is heard. This server may be a moment behind the
// leader in failing it.
func (r *Roll) Prune(boot model.Boot, now time.Time) {
	if e := r.find(boot); r.missing[e] != nil {
		r.bury(e, model.MemberFailed, now)
	}
	r.reap(boot.NodeID)
}

func (r *Roll) reap(nodeID string) {
	r.remove(nodeID, func(e *rollEntry) bool { return e.Status != model.MemberAlive })
}

// Lead is called when this server starts to lead, and after a restore. It may have been
// cut off from the other servers until now, so the catalog overrules what it concluded:
// a client that is alive there gets its whole time again before it is failed.
func (r *Roll) Lead(catalog *state.Snapshot, now time.Time) {
	r.changed = map[string]bool{}
	for nodeID, boots := range r.nodes {
		for _, e := range slices.Clone(boots) {
			if e.expected && !catalog.Holds(e.Boot) {
				r.bury(e, model.MemberFailed, now)
				r.reap(nodeID)
			}
		}
		r.touch(nodeID)
	}
	for nodeID, owner := range catalog.Owners() {
		if !owner.Attached {
			continue
		}
		e := r.find(owner.Boot)
		if e == nil {
			e = &rollEntry{Sighting: Sighting{Member: memberOf(catalog, owner), Loss: Orphaned}, expected: true}
			e.Status = model.MemberAlive
			r.live++
			r.nodes[nodeID] = append(r.nodes[nodeID], e)
		}
		switch {
		case len(e.holders) > 0 || e.Status == model.MemberLeft:
		case owner.Failed():
			r.bury(e, model.MemberFailed, owner.FailedAt)
		default:
			if e.Status != model.MemberAlive {
				e.Status = model.MemberAlive
				r.live++
			}
			r.noteMissing(e, e.Loss)
		}
	}
}

// Follow is called when this server stops leading, and so stops taking changes.
func (r *Roll) Follow() { r.changed = nil }

func (r *Roll) touch(nodeID string) {
	r.census.valid = false
	if r.changed != nil {
		r.changed[nodeID] = true
	}
}

// HasChanges reports whether TakeChanges would return any.
func (r *Roll) HasChanges() bool { return len(r.changed) > 0 }

// TakeChanges returns the boots of each node that has changed since the last call, or
// since Lead. A node that has been forgotten has none.
func (r *Roll) TakeChanges() map[string][]Sighting {
	changes := make(map[string][]Sighting, len(r.changed))
	for nodeID := range r.changed {
		changes[nodeID] = r.sightings(nodeID)
	}
	if len(changes) > 0 {
		r.changed = map[string]bool{}
	}
	return changes
}

func (r *Roll) sightings(nodeID string) (boots []Sighting) {
	for _, e := range r.nodes[nodeID] {
		boots = append(boots, e.Sighting)
	}
	return boots
}

// Find returns what is known of a boot, and who holds it. The status is zero if nothing is.
func (r *Roll) Find(boot model.Boot) (Sighting, []Holder) {
	e := r.find(boot)
	if e == nil {
		return Sighting{}, nil
	}
	return e.Sighting, slices.Clone(e.holders)
}

// Empty reports whether the roll has no client, alive or dead.
func (r *Roll) Empty() bool { return len(r.nodes) == 0 }
