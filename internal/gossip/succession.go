package gossip

import (
	"cmp"
	"context"
	"slices"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	maxCallers = 256
	// callerLife outlasts the default retry_interval several times.
	callerLife = 90 * time.Second
)

// A caller is an agent that said hello and knew this datacenter as some cluster.
type caller struct {
	model.Memory
	at time.Time
}

// predecessors returns the clusters whose place this agent's has taken. It needs mu held.
func (p *Pool) predecessors() []string {
	if p.opts.Predecessors != nil {
		return p.opts.Predecessors()
	}
	return p.roster.predecessors
}

// noteCaller records which cluster the sender of a hello is looking for, if any.
func (p *Pool) noteCaller(h hello) {
	p.mu.Lock()
	defer p.mu.Unlock()
	self, peer := p.roster.self, h.sender()
	if self.Server == nil || h.WAN != p.opts.WAN {
		return
	}
	sought, remote := h.Missing[self.Datacenter], peer.Datacenter != self.Datacenter
	// It may not have missed its servers yet.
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
		case isMember && !c.Remote: // its advertisement says more
		case m.Status == model.MemberAlive || time.Since(c.at) < callerLife:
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

// greetFollowers calls the WAN members that still look for a predecessor. They were
// joined before this cluster took over, so no join would call them again.
func (p *Pool) greetFollowers(ctx context.Context) {
	v := p.view.Load()
	p.mu.Lock()
	predecessors := p.predecessors()
	p.mu.Unlock()
	var targets []string
	for _, c := range p.callers.Values() {
		if m := v.byNode[c.NodeID]; m.Status == model.MemberAlive && slices.Contains(predecessors, c.ClusterID) {
			targets = append(targets, m.Addr.String())
		}
	}
	p.join(ctx, targets, nil, remembered)
}

// followSuccessor moves to the sender's cluster if that names the chosen one as its
// predecessor. It does not while a server of the chosen one answers: a copy made
// from a backup names the original too.
func (p *Pool) followSuccessor(ctx context.Context, h hello) bool {
	peer, self := h.sender(), p.Self()
	old := p.ClusterOf(peer.Datacenter)
	own := peer.Datacenter == self.Datacenter
	if old == "" || peer.ClusterID == "" || !slices.Contains(h.Predecessors, old) || h.WAN != p.opts.WAN || own && self.Server != nil {
		return false
	}
	servers := slices.DeleteFunc(p.view.Load().peers(), func(m model.Member) bool { return m.Server == nil || m.ClusterID != old })
	answers := dialAll(servers, func(m model.Member) bool {
		answered, _ := p.Probe(ctx, m.Addr) // no answer is an answer here
		return answered == m.Boot
	})
	if slices.Contains(answers, true) || ctx.Err() != nil {
		return false
	}
	p.edit(func(r *roster) {
		if r.chosen[peer.Datacenter] == old {
			r.choose(peer.Datacenter, peer.ClusterID, h.Predecessors)
			p.log.Warn("following the cluster that has taken over", "datacenter", peer.Datacenter, "cluster", peer.ClusterID, "previous", old)
		}
	})
	p.dropClusterRefusals()
	p.saveClusters()
	if own {
		p.awaitAdvertised(ctx, peer.ClusterID)
	}
	return p.ClusterOf(peer.Datacenter) == peer.ClusterID
}

// awaitAdvertised waits until Serf gossips this agent under a cluster ID. The new
// cluster would refuse news of it under the old one.
func (p *Pool) awaitAdvertised(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for {
		self, _ := bootOf(p.serf.LocalMember()) // its own tags always decode
		if self.ClusterID == id || !pace.Sleep(ctx, batchWindow) {
			return
		}
	}
}

// admitSide refuses the sender of a hello if the two know a datacenter as different
// clusters. It needs mu held.
func (p *Pool) admitSide(h hello, peer boot, now time.Time) error {
	r, predecessors := p.roster, p.predecessors()
	theirs := cmp.Or(peer.ClusterID, h.Cluster)
	// One that has not committed itself, or a client of 0.1.0 without servers, moves by itself.
	if (peer.ClusterID == "" || h.Cluster == "") && slices.Contains(predecessors, theirs) {
		theirs = ""
	}
	if slices.Contains(h.Predecessors, r.promised) {
		r.promised = ""
	}
	if !r.accepts(peer.Datacenter, theirs, true, now) {
		return refuseSide(peer.Datacenter,
			side{r.self, r.clusterOf(peer.Datacenter, now), r.missing[peer.Datacenter] != "", predecessors},
			side{peer, theirs, h.Missing[peer.Datacenter] != "" || h.Cluster == "", h.Predecessors})
	}
	sought, own := h.Missing[r.self.Datacenter], r.self.ClusterID
	if sought != "" && own != "" && sought != own && !slices.Contains(predecessors, sought) {
		return refuseSide(r.self.Datacenter, side{r.self, own, false, predecessors}, side{peer, sought, true, nil})
	}
	if r.self.Server == nil && own != "" && peer.ClusterID == own && len(h.Predecessors) > len(r.predecessors) {
		r.predecessors = h.Predecessors // for the clients whose join lists name this one
	}
	return nil
}

// A side is one of two agents that disagree about a datacenter's cluster.
type side struct {
	boot
	cluster      string
	missing      bool // it knows no live server of that cluster
	predecessors []string
}

func refuseSide(datacenter string, a, b side) error {
	const disagree = "%v knows datacenter %q as cluster %s and %v as cluster %s"
	for _, pair := range [][2]side{{a, b}, {b, a}} {
		old, next := pair[0], pair[1]
		movable := old.Server == nil || old.Datacenter != datacenter
		if movable && slices.Contains(next.predecessors, old.cluster) {
			return refuseFor(model.RefusedSucceeded, disagree+", which has taken over: %q follows once no server of the old cluster answers, "+
				"if it reaches the new one through its own join list or `muster join`",
				old.boot, datacenter, old.cluster, next.boot, next.cluster, old.Name)
		}
		if movable && old.missing && !next.missing {
			r := refuseFor(model.RefusedRebuilt, disagree+": no agent changes cluster unasked; if the second was built to replace the first, "+
				"restore a snapshot into it or run `muster operator raft take-over %s` on one of its servers",
				old.boot, datacenter, old.cluster, next.boot, next.cluster, old.cluster)
			r.missing = old.cluster
			return r
		}
	}
	return refuseFor(model.RefusedForeign, disagree+": clusters that were bootstrapped separately are never merged; to move a node across, "+
		"run `muster leave` on it, empty its data directory and start it with the other cluster's join addresses",
		a.boot, datacenter, a.cluster, b.boot, b.cluster)
}

// expects returns an error if a datacenter that this server has never met answers at
// an address which no operator gave it. Addresses are reused, and a call to a dead
// server's must not federate with whoever has it now.
func (p *Pool) expects(h hello) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	peer, r := h.sender(), p.roster
	if peer.Datacenter == r.self.Datacenter || r.chosen[peer.Datacenter] != "" || r.boots[peer.Boot] != nil {
		return nil
	}
	return refusef("%v of datacenter %q has an address that %v remembers for another server; to link the two datacenters, run `muster join -wan %s`",
		peer, peer.Datacenter, r.self, peer.Addr)
}
