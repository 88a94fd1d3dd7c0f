package lifecycle

import (
	"sync"

	"muster/internal/model"
	"muster/internal/state"
)

// Members returns the attached clients, one for each node and in no order, without their
// datacenter. Those that wait for a name are included.
//
// The catalog supplies the clients that this server has not heard of since it started. It
// also says what became of the dead: one whose node was removed has left, and one that
// was replaced or reaped is forgotten here and now.
func (r *Roll) Members(catalog *state.Snapshot) []model.Member {
	lastEvents := sync.OnceValue(func() map[string]model.NodeEventKind {
		kinds := map[string]model.NodeEventKind{}
		for _, event := range catalog.NodeEvents("") {
			kinds[event.NodeID] = event.Kind
		}
		return kinds
	})
	members := make([]model.Member, 0, len(r.nodes))
	for nodeID := range r.nodes {
		owner := catalog.Owner(nodeID)
		m := current(r.sightings(nodeID), owner).Member
		switch {
		case owner != nil && !owner.Attached: // the node gossips, so this is a clone or an earlier boot
		case m.Status == model.MemberAlive:
			members = append(members, m)
		case owner != nil:
			m.Name = catalog.Node(nodeID).Name // it may have died while it waited for another
			members = append(members, m)
		case catalog.NodeByName(m.Name) != nil || lastEvents()[nodeID] == model.NodeReplaced || lastEvents()[nodeID] == model.NodeReaped:
			r.reap(nodeID)
		default:
			m.Status = model.MemberLeft
			members = append(members, m)
		}
	}
	for nodeID, owner := range catalog.Owners() {
		if owner.Attached && r.nodes[nodeID] == nil {
			members = append(members, memberOf(catalog, owner))
		}
	}
	return members
}

// A Census counts attached clients.
type Census struct {
	Alive, Failed int
	Missing       int // of those alive
}

// census is the latest Census, and the state of the catalog that it was made from.
type census struct {
	Census
	valid  bool
	events uint64
}

// Census counts the Members that do not wait for a name. It is asked for every few
// seconds, so it counts again only after a change. A node's arrival, failure and removal
// all leave an event in the catalog.
func (r *Roll) Census(catalog *state.Snapshot) Census {
	events := catalog.Index(state.NodeEventsTopic())
	if r.census.valid && r.census.events == events {
		return r.census.Census
	}
	counts := Census{Missing: len(r.missing)}
	for _, m := range r.Members(catalog) {
		switch {
		case m.Status == model.MemberAlive && !m.Waiting:
			counts.Alive++
		case m.Status == model.MemberFailed:
			counts.Failed++
		}
	}
	r.census = census{Census: counts, valid: true, events: events}
	return counts
}

// memberOf returns what the catalog knows of an attached client.
func memberOf(catalog *state.Snapshot, owner *model.Owner) model.Member {
	m := model.Member{
		Boot: owner.Boot, Name: catalog.Node(owner.NodeID).Name, Addr: owner.Addr,
		Status: model.MemberAlive, ReapAfter: owner.ReapAfter, Attached: true,
	}
	if owner.Failed() {
		m.Status = model.MemberFailed
	}
	return m
}
