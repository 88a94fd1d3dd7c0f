package gossip

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// Every agent probes a contested boot, so each does it sparingly.
const (
	reprobeInterval = time.Second
	// displacedInterval is for a boot at whose address another has answered. Serf
	// has nearly always found it dead by then.
	displacedInterval = time.Minute
)

// settleContests probes contested boots, which tells a restart from a clone,
// and a ghost from a node that is back, seconds before Serf could.
func (p *Pool) settleContests() {
	for {
		p.mu.Lock()
		contested := p.roster.contested(time.Now())
		p.mu.Unlock()
		if len(contested) > 0 {
			p.probeContested(contested)
			pace.Sleep(p.ctx, 10*batchWindow) // a storm of joins must not become a storm of views
		}
		if !pace.Doze(p.ctx, reprobeInterval, p.contest) {
			return
		}
	}
}

func (p *Pool) probeContested(contested map[netip.AddrPort][]model.Boot) {
	addrs := slices.Collect(maps.Keys(contested))
	answers := dialAll(addrs, func(addr netip.AddrPort) model.Boot {
		answered, _ := p.Probe(p.ctx, addr) // no answer is an answer here
		return answered
	})
	if p.ctx.Err() != nil {
		return
	}
	p.edit(func(r *roster) {
		for i, addr := range addrs {
			for _, id := range contested[addr] {
				r.probed(id, answers[i], time.Now())
			}
		}
	})
}

// contested returns, by address, the boots that are due a probe. Serf calls them
// alive and they may not be: they share a node ID with a boot that is not superseded
// or an address with a live one, or are under suspicion.
func (r *roster) contested(now time.Time) map[netip.AddrPort][]model.Boot {
	nodes := map[string]int{r.self.NodeID: 1}
	addrs := map[netip.AddrPort]int{r.self.Addr: 1}
	for _, b := range r.boots {
		if b.live() {
			addrs[b.Addr]++
		}
		if !b.superseded && !b.doubted {
			nodes[b.NodeID]++
		}
	}
	contested := map[netip.AddrPort][]model.Boot{}
	for _, b := range r.boots {
		if b.Status == model.MemberAlive && !now.Before(b.probeAt) && (!b.live() || nodes[b.NodeID] > 1 || addrs[b.Addr] > 1) {
			contested[b.Addr] = append(contested[b.Addr], b.Boot)
		}
	}
	return contested
}

// probed records who answered at a boot's address: the zero Boot if nobody did.
func (r *roster) probed(id, answered model.Boot, now time.Time) {
	b := r.boots[id]
	switch {
	case b == nil || b.Status != model.MemberAlive:
	case answered == id:
		*b = boot{Member: b.Member, started: b.started}
		r.reaped.Remove(id)
		for _, other := range r.boots {
			if other.NodeID == b.NodeID && !other.live() && !other.doubted {
				other.superseded = true
			}
		}
	case answered != model.Boot{}:
		b.silent, b.probeAt = true, now.Add(displacedInterval)
	default:
		// Silence alone could be this agent's own trouble, and is Serf's to judge.
		b.silent, b.probeAt = b.silent || r.hasSuccessor(b), now.Add(reprobeInterval)
	}
}

func (r *roster) hasSuccessor(b *boot) bool {
	for _, other := range r.boots {
		if other.NodeID == b.NodeID && other.started > b.started {
			return true
		}
	}
	return b.NodeID == r.self.NodeID
}
