package gossip

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// memberView is what readers see of the roster at one moment. It never changes, so they
// need no lock.
type memberView struct {
	self       model.Member
	all, shown []model.Member
	byNode     map[string]model.Member
	changed    chan struct{} // closed when another view takes its place
}

// edit changes the roster and publishes the result.
func (p *Pool) edit(change func(*roster)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(p.roster)
	all, shown := p.roster.members()
	old := p.view.Load()
	if slices.EqualFunc(all, old.all, sameMember) && slices.EqualFunc(shown, old.shown, sameMember) {
		return
	}
	next := &memberView{
		self: p.roster.self.Member, all: all, shown: shown,
		byNode: make(map[string]model.Member, len(all)), changed: make(chan struct{}),
	}
	for _, m := range all {
		next.byNode[m.NodeID] = m
	}
	p.view.Store(next)
	close(old.changed)
	if next.self.Status == model.MemberAlive && !sameMember(next.self, old.self) {
		pace.Nudge(p.announce)
	}
	p.dropResolvedRefusals(old)
	p.logChanges(old, next)
}

func sameMember(a, b model.Member) bool {
	if a.Server != nil && b.Server != nil && *a.Server == *b.Server {
		a.Server = b.Server
	}
	return a == b
}

func (p *Pool) logChanges(old, next *memberView) {
	report := func(what string, m model.Member) {
		p.log.Info("member "+what, "node", m.Name, "id", m.NodeID, "addr", m.Addr, "datacenter", m.Datacenter)
	}
	for _, m := range next.all {
		was := old.byNode[m.NodeID]
		switch {
		case m.Boot == next.self.Boot || m.Boot == was.Boot && m.Status == was.Status:
		case m.Status == model.MemberAlive:
			report("joined", m)
		default:
			report(m.Status.String(), m)
		}
	}
	for _, m := range old.all {
		if _, kept := next.byNode[m.NodeID]; !kept {
			report("removed", m)
		}
	}
}

// alive reports whether the boot is a live member.
func (v *memberView) alive(id model.Boot) bool {
	m := v.byNode[id.NodeID]
	return m.Boot == id && m.Status == model.MemberAlive
}

// aliveAt reports whether a live member has the address.
func (v *memberView) aliveAt(text string) bool {
	addr, _ := netip.ParseAddrPort(text) // no member has the zero address
	return slices.ContainsFunc(v.all, func(m model.Member) bool { return m.Addr == addr && m.Status == model.MemberAlive })
}

// peers returns the live members other than this agent.
func (v *memberView) peers() []model.Member {
	return slices.DeleteFunc(slices.Clone(v.all), func(m model.Member) bool {
		return m.Status != model.MemberAlive || m.Boot == v.self.Boot
	})
}

// serverAlive reports whether the boot is a live server.
func (v *memberView) serverAlive(id model.Boot) bool {
	return v.alive(id) && v.byNode[id.NodeID].Server != nil
}

// hasServer reports whether a server other than this agent is alive. For a client,
// only one of its own cluster counts.
func (v *memberView) hasServer() bool { return slices.ContainsFunc(v.all, v.isOwnServer) }

// isOwnServer reports whether m is a server that counts for hasServer.
func (v *memberView) isOwnServer(m model.Member) bool {
	return m.Server != nil && m.Status == model.MemberAlive && m.Boot != v.self.Boot &&
		(v.self.Server != nil || m.ClusterID == v.self.ClusterID)
}

// await waits a short while for the view to catch up with something this agent
// has just done, so that its caller reads its own effect.
func (p *Pool) await(ctx context.Context, done func(*memberView) bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for v := p.view.Load(); !done(v); v = p.view.Load() {
		select {
		case <-v.changed:
		case <-ctx.Done():
			return
		}
	}
}
