package gossip

import (
	"context"
	"slices"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// predecessors returns the clusters that this agent's cluster took over. The caller
// holds mu.
func (p *Pool) predecessors() []string {
	if p.opts.Predecessors != nil {
		return p.opts.Predecessors()
	}
	return p.roster.predecessors
}

// announceTakeover says hello to the WAN members that still look for a predecessor, so
// that they follow this cluster. They were joined before it took over, so no join would
// call them again.
func (p *Pool) announceTakeover(ctx context.Context) {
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
	p.join(ctx, targets, nil, fromMemory)
}

// followSuccessor moves this agent to the sender's cluster, if that names the chosen
// one as a predecessor. It reports whether it did.
//
// Naming a predecessor is not enough, because a test cluster restored from a backup
// names the original too. So the agent stays while any server of the old cluster
// answers a probe, and a client comes here only through an address that an operator
// gave it. A server never moves its own datacenter's cluster, which is fixed by its
// Raft log.
func (p *Pool) followSuccessor(ctx context.Context, h hello) bool {
	peer, self := h.sender(), p.Self()
	old := p.ClusterOf(peer.Datacenter)
	own := peer.Datacenter == self.Datacenter
	isSuccessor := old != "" && peer.ClusterID != "" && slices.Contains(h.Predecessors, old)
	mayMove := !own || self.Server == nil
	if !isSuccessor || !mayMove || h.WAN != p.opts.WAN {
		return false
	}
	servers := slices.DeleteFunc(p.view.Load().peers(), func(m model.Member) bool { return m.Server == nil || m.ClusterID != old })
	answers := dialAll(servers, func(m model.Member) bool {
		answered, _ := p.Probe(ctx, m.Addr) // a failure gives the zero Boot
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
