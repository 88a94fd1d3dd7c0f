package gossip

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"muster/internal/model"
)

const (
	// tombstones is how many reaped boots an agent remembers.
	tombstones = 4096
	// minServerReap keeps a short reconnect_timeout, meant for clients, from
	// making agents forget a server during an ordinary outage.
	minServerReap = 8 * time.Hour
	// pruneWindow is how long an order to prune waits for its boot to be seen dead.
	pruneWindow = time.Minute
	// replacedReap is how long a client is kept, unlisted, once it has been replaced.
	replacedReap = time.Minute
)

// boot is one Serf member, with what this agent has concluded about it.
type boot struct {
	model.Member       // Status is Serf's opinion
	started      int64 // by its own clock, so only a hint between machines

	silent     bool      // alive to Serf, but a probe found it gone
	doubted    bool      // reported alive after it was reaped, and not yet heard from
	superseded bool      // another boot of its node has taken over
	replaced   bool      // it is dead, and a live node has its name or address
	pruned     bool      // to be reaped as soon as it is dead
	prunedAt   time.Time // of an order that came while it seemed alive
	probeAt    time.Time // the soonest that it is probed again
}

func (b *boot) live() bool { return b.Status == model.MemberAlive && !b.silent && !b.doubted }

func (b boot) String() string { return fmt.Sprintf("%q at %s", b.Name, b.Addr) }

// outranks reports whether b rather than other should stand for their node. Of
// two live boots the first keeps its place until a probe finds it gone, so a
// clone displaces nobody.
func (b *boot) outranks(other *boot) bool {
	if b.live() != other.live() {
		return b.live()
	}
	first := cmp.Or(cmp.Compare(b.started, other.started), cmp.Compare(b.BootID, other.BootID)) < 0
	return first == b.live()
}

// roster decides which boots count as members, and for how long. It does no I/O.
type roster struct {
	self             boot
	boots            map[model.Boot]*boot // all but self
	reaped           *lru.Cache[model.Boot, struct{}]
	reconnectTimeout time.Duration
	clusters
}

func newRoster(self boot, reconnectTimeout time.Duration) *roster {
	reaped, _ := lru.New[model.Boot, struct{}](tombstones) // fails only for a size below 1
	return &roster{
		self:             self,
		boots:            map[model.Boot]*boot{},
		reaped:           reaped,
		reconnectTimeout: reconnectTimeout,
	}
}

// observe records what Serf now says about a boot.
func (r *roster) observe(seen boot, now time.Time) {
	known := r.boots[seen.Boot]
	switch {
	case seen.Boot == r.self.Boot:
	case known == nil:
		// A peer that was frozen still lists as alive what others have reaped.
		seen.doubted = r.reaped.Contains(seen.Boot)
		r.boots[seen.Boot] = &seen
	case known.Status != model.MemberAlive && seen.Status == model.MemberAlive:
		seen.doubted = known.doubted
		*known = seen
	default:
		known.Member = seen.Member
		if seen.Status != model.MemberAlive && now.Sub(known.prunedAt) < pruneWindow {
			known.pruned = true
		}
	}
}

// prune has a boot reaped now if it is dead, or if it dies soon.
func (r *roster) prune(id model.Boot, now time.Time) {
	if b := r.boots[id]; b != nil {
		b.pruned, b.prunedAt = !b.live(), now
	}
}

// reapAfter says how long after its death a boot should be forgotten.
func (r *roster) reapAfter(id model.Boot) time.Duration {
	b := r.boots[id]
	switch {
	case b == nil:
		return r.reconnectTimeout
	case b.superseded || b.pruned || b.doubted || b.Waiting:
		return 0
	case b.Server != nil:
		return max(r.reconnectTimeout, minServerReap)
	case b.replaced:
		return min(cmp.Or(b.ReapAfter, r.reconnectTimeout), replacedReap)
	}
	return cmp.Or(b.ReapAfter, r.reconnectTimeout)
}

func (r *roster) reap(id model.Boot) {
	delete(r.boots, id)
	r.reaped.Add(id, struct{}{})
}

// current returns the boot that stands for each node but this one, and marks
// the dead among the others as superseded. One that started later waits for a
// probe of the live one, which may have crashed before it and not been missed yet.
func (r *roster) current() map[string]*boot {
	current := make(map[string]*boot, len(r.boots))
	for _, b := range r.boots {
		if b.doubted || b.superseded || b.NodeID == r.self.NodeID {
			continue
		}
		if best := current[b.NodeID]; best == nil || b.outranks(best) {
			current[b.NodeID] = b
		}
	}
	for _, b := range r.boots {
		if best := current[b.NodeID]; !b.live() && !b.doubted && best != b && (best == nil || best.started >= b.started) {
			b.superseded = true
		}
	}
	return current
}

// members returns the lists behind Pool.All and Pool.Members.
func (r *roster) members() (all, shown []model.Member) {
	current := r.current()
	r.chooseClusters(current)
	boots := []*boot{&r.self}
	for _, b := range current {
		if !r.foreign(b) {
			boots = append(boots, b)
		} else if !b.live() {
			b.superseded = true // or it would come back when the cluster that replaced its own goes
		}
	}
	markReplaced(boots)
	slices.SortFunc(boots, func(a, b *boot) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.NodeID, b.NodeID))
	})
	all, shown = make([]model.Member, 0, len(boots)), make([]model.Member, 0, len(boots))
	for _, b := range boots {
		m := b.Member
		if b.silent && m.Status == model.MemberAlive {
			m.Status = model.MemberFailed
		}
		all = append(all, m)
		if b == &r.self || !b.Waiting && !b.replaced && !b.pruned {
			shown = append(shown, m)
		}
	}
	return all, shown
}

func markReplaced(boots []*boot) {
	type place struct{ datacenter, name string }
	placeOf := func(b *boot) place { return place{b.Datacenter, strings.ToLower(b.Name)} }
	names, addrs := map[place]bool{}, map[netip.AddrPort]bool{}
	for _, b := range boots {
		if b.live() && !b.Waiting {
			names[placeOf(b)], addrs[b.Addr] = true, true
		}
	}
	for _, b := range boots {
		if !b.live() && (names[placeOf(b)] || addrs[b.Addr]) {
			b.replaced = true
		}
	}
}
