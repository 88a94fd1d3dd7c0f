package gossip

import (
	"context"
	"net/netip"
	"time"

	"muster/internal/model"
)

// bridgeInterval is how soon a server tries again a neighbour that it could not
// join on the WAN.
const bridgeInterval = 10 * time.Second

// Bridge ties a server's WAN pool to its LAN pool until ctx ends. The WAN shows
// what the LAN advertises, and the server joins its datacenter's other servers
// there, so that joining one server joins them all.
func Bridge(ctx context.Context, lan, wan *Pool) {
	var tried map[model.Boot]time.Time
	for {
		v, wanChanged := lan.view.Load(), wan.Changed()
		if err := wan.Update(func(m *model.Member) {
			m.ClusterID, m.Waiting, m.Server = v.self.ClusterID, v.self.Waiting, v.self.Server
		}); err != nil {
			wan.log.Error("cannot advertise this server", "error", err)
		}

		var targets []string
		pending := map[model.Boot]time.Time{}
		for _, m := range v.peers() {
			if m.Server == nil || m.Server.WANPort == 0 || wan.view.Load().alive(m.Boot) {
				continue
			}
			if pending[m.Boot] = tried[m.Boot]; time.Since(tried[m.Boot]) >= bridgeInterval {
				pending[m.Boot] = time.Now()
				targets = append(targets, netip.AddrPortFrom(m.Addr.Addr(), m.Server.WANPort).String())
			}
		}
		tried = pending
		wan.Join(ctx, targets)
		wan.greetFollowers(ctx)
		passOnRemovals(lan, wan)

		select {
		case <-ctx.Done():
			return
		case <-v.changed:
		case <-wanChanged:
		case <-time.After(orphanInterval):
		}
	}
}

// passOnRemovals removes from the WAN the dead servers that were removed from the LAN,
// by autopilot or through any agent. They would keep a retired datacenter listed.
func passOnRemovals(lan, wan *Pool) {
	for _, m := range wan.Members() {
		if m.Status == model.MemberAlive || m.Datacenter != lan.Self().Datacenter {
			continue
		}
		left, forgotten := lan.fateOf(m.Boot)
		if forgotten {
			if err := wan.forget(m.Boot); err != nil {
				wan.log.Warn("cannot prune a server", "node", m.Name, "error", err)
			}
		}
		if (left || forgotten) && m.Status == model.MemberFailed {
			// It fails only by not seeing the broadcast out, which goes on regardless.
			_ = wan.serf.RemoveFailedNode(serfName(m.Boot))
		}
	}
}

// fateOf reports whether a boot has left this pool, and whether it has been forgotten.
func (p *Pool) fateOf(id model.Boot) (left, forgotten bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b := p.roster.boots[id]; b != nil {
		return b.Status == model.MemberLeft, b.pruned
	}
	return false, p.roster.reaped.Contains(id)
}
