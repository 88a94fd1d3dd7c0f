package gossip

import (
	"context"
	"net/netip"
	"time"

	"muster/internal/model"
)

// bridgeInterval is the least time between two attempts to join one server on the WAN.
const bridgeInterval = 10 * time.Second

// Bridge ties a server's WAN pool to its LAN pool until ctx ends. It copies what the
// server advertises on the LAN to the WAN. It also joins the datacenter's other servers
// on the WAN, so that an operator who joins one server joins them all.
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
			pending[m.Boot] = tried[m.Boot]
			if time.Since(tried[m.Boot]) >= bridgeInterval {
				pending[m.Boot] = time.Now()
				targets = append(targets, netip.AddrPortFrom(m.Addr.Addr(), m.Server.WANPort).String())
			}
		}
		tried = pending
		wan.Join(ctx, targets)
		wan.announceTakeover(ctx)
		copyRemovals(lan, wan)

		select {
		case <-ctx.Done():
			return
		case <-v.changed:
		case <-wanChanged:
		case <-time.After(noServerInterval):
		}
	}
}

// copyRemovals removes from the WAN the dead servers that were removed from the LAN,
// by autopilot or through any agent. They would keep a retired datacenter listed.
func copyRemovals(lan, wan *Pool) {
	for _, m := range wan.Members() {
		if m.Status == model.MemberAlive || m.Datacenter != lan.Self().Datacenter {
			continue
		}
		left, forgotten := lan.removalOf(m.Boot)
		if forgotten {
			if err := wan.Forget(m.Boot); err != nil {
				wan.log.Warn("cannot prune a server", "node", m.Name, "error", err)
			}
		}
		if (left || forgotten) && m.Status == model.MemberFailed {
			// Its only error is a timeout while waiting for the broadcast, which goes
			// on regardless.
			_ = wan.serf.RemoveFailedNode(serfName(m.Boot))
		}
	}
}

// removalOf reports whether a boot has left this pool, and whether it has been forgotten.
func (p *Pool) removalOf(id model.Boot) (left, forgotten bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b := p.roster.boots[id]; b != nil {
		return b.Status == model.MemberLeft, b.pruned
	}
	return false, p.roster.reaped.Contains(id)
}
