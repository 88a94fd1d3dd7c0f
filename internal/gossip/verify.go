package gossip

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// Every agent probes the same boots, so each waits between its probes.
const (
	reprobeInterval = time.Second
	// displacedInterval is the wait after another boot has answered at the address. By
	// its end Serf has nearly always marked this one as failed.
	displacedInterval = time.Minute
)

// verifyBoots probes the boots that Serf calls alive but that may be gone, until the
// pool closes.
//
// Two live boots with one node ID are either a restart, of which Serf has not yet
// noticed the death, or a clone. A reaped boot that is reported alive is either a node
// that is back, or an entry in some agent's outdated list. Asking who answers at the
// address tells these apart at once, where Serf would take seconds.
func (p *Pool) verifyBoots() {
	for {
		p.mu.Lock()
		due := p.roster.dueForProbe(time.Now())
		p.mu.Unlock()
		if len(due) > 0 {
			p.probeBoots(due)
			pace.Sleep(p.ctx, 10*batchWindow) // each round rebuilds the view, so many joins share one
		}
		if !pace.Doze(p.ctx, pace.UntilTick(reprobeInterval), p.verifyNow) {
			return
		}
	}
}

func (p *Pool) probeBoots(due map[netip.AddrPort][]model.Boot) {
	addrs := slices.Collect(maps.Keys(due))
	answers := dialAll(addrs, func(addr netip.AddrPort) model.Boot {
		answered, _ := p.Probe(p.ctx, addr) // a failure gives the zero Boot
		return answered
	})
	if p.ctx.Err() != nil {
		return
	}
	p.edit(func(r *roster) {
		for i, addr := range addrs {
			for _, id := range due[addr] {
				r.probed(id, answers[i], time.Now())
			}
		}
	})
}

// dueForProbe returns, by address, the boots to probe now. Serf calls each alive, but
// it shares its node ID or address with another boot, is unverified, or was found gone
// by an earlier probe.
func (r *roster) dueForProbe(now time.Time) map[netip.AddrPort][]model.Boot {
	nodes := map[string]int{r.self.NodeID: 1}
	addrs := map[netip.AddrPort]int{r.self.Addr: 1}
	for _, b := range r.boots {
		if b.live() {
			addrs[b.Addr]++
		}
		if !b.superseded && !b.unverified {
			nodes[b.NodeID]++
		}
	}
	due := map[netip.AddrPort][]model.Boot{}
	for _, b := range r.boots {
		if b.Status != model.MemberAlive || now.Before(b.probeAt) {
			continue
		}
		if !b.live() || nodes[b.NodeID] > 1 || addrs[b.Addr] > 1 {
			due[b.Addr] = append(due[b.Addr], b.Boot)
		}
	}
	return due
}

// probed records who answered at a boot's address: the zero Boot if nobody did.
//
// A probe can mark a boot as gone before Serf does, so it needs more evidence than
// silence, which could be a fault in this agent's own network. Either another boot
// answered at the address, or the node has a later boot. A wrong mark does not last:
// the boot is probed for as long as Serf calls it alive, and its first answer clears
// the mark.
func (r *roster) probed(id, answered model.Boot, now time.Time) {
	b := r.boots[id]
	switch {
	case b == nil || b.Status != model.MemberAlive:
	case answered == id:
		*b = boot{Member: b.Member, started: b.started} // clears every mark
		r.reaped.Remove(id)
		for _, other := range r.boots {
			if other.NodeID == b.NodeID && !other.live() && !other.unverified {
				other.superseded = true
			}
		}
	case answered != model.Boot{}:
		b.foundGone, b.probeAt = true, now.Add(displacedInterval)
	default:
		if r.hasLaterBoot(b) {
			b.foundGone = true
		}
		b.probeAt = now.Add(reprobeInterval)
	}
}

// hasLaterBoot reports whether b's node has started again. This agent counts as the
// latest boot of its own node.
func (r *roster) hasLaterBoot(b *boot) bool {
	for _, other := range r.boots {
		if other.NodeID == b.NodeID && other.started > b.started {
			return true
		}
	}
	return b.NodeID == r.self.NodeID
}
