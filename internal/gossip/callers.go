package gossip

import (
	"slices"
	"time"

	"muster/internal/model"
)

const (
	maxCallers = 256
	// callerTTL outlasts the default retry_interval several times.
	callerTTL = 90 * time.Second
)

// A caller is an agent that said hello, with the cluster that it expected to find in
// this datacenter.
type caller struct {
	model.Memory
	at time.Time
}

// noteCaller records, on a server, which cluster the sender of a hello is looking for.
// It runs for refused callers too: they are how a server that has started empty learns
// that a cluster existed here, and that it must not bootstrap another.
func (p *Pool) noteCaller(h hello) {
	p.mu.Lock()
	defer p.mu.Unlock()
	self, peer := p.roster.self, h.sender()
	if self.Server == nil || h.WAN != p.opts.WAN {
		return
	}
	sought, remote := h.Missing[self.Datacenter], peer.Datacenter != self.Datacenter
	// The sender may not have noticed yet that its servers are gone. Go by its own
	// cluster ID if this server has none, or if the sender is a client that has stopped
	// requiring one.
	if !remote && (self.ClusterID == "" || peer.Server == nil && h.Cluster == "") {
		sought = peer.ClusterID
	}
	if sought == "" {
		p.callers.Remove(peer.NodeID)
		return
	}
	p.callers.Add(peer.NodeID, caller{model.Memory{NodeID: peer.NodeID, Name: peer.Name, ClusterID: sought, Remote: remote}, time.Now()})
}

// Remembered lists the members and recent callers that know this datacenter as
// neither this server's cluster nor one of its predecessors.
func (p *Pool) Remembered() (memories []model.Memory) {
	v := p.view.Load()
	for _, m := range v.all {
		if !p.opts.WAN && m.Status != model.MemberLeft {
			memories = append(memories, model.Memory{NodeID: m.NodeID, Name: m.Name, ClusterID: m.ClusterID})
		}
	}
	for _, c := range p.callers.Values() {
		m, isMember := v.byNode[c.NodeID]
		switch {
		case isMember && !c.Remote: // listed above, from its advertisement
		case m.Status == model.MemberAlive || time.Since(c.at) < callerTTL:
			memories = append(memories, c.Memory)
		}
	}
	p.mu.Lock()
	predecessors := p.predecessors()
	p.mu.Unlock()
	return slices.DeleteFunc(memories, func(m model.Memory) bool {
		return m.ClusterID == "" || m.ClusterID == v.self.ClusterID || slices.Contains(predecessors, m.ClusterID)
	})
}
