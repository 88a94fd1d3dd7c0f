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
	maxReaped = 4096
	// minServerReap keeps a short reconnect_timeout, meant for clients, from
	// making agents forget a server during an ordinary outage.
	minServerReap = 8 * time.Hour
	// pruneWindow is how long a request to prune waits for its boot to be seen dead.
	pruneWindow = time.Minute
	// replacedReap is how long a client is kept, unlisted, once it has been replaced.
	replacedReap = time.Minute
)

// boot is one Serf member, with what this agent has concluded about it.
type boot struct {
	model.Member       // Status is Serf's opinion
	started      int64 // by its own clock, so only a hint between machines

	foundGone  bool      // alive to Serf, but not according to a probe
	unverified bool      // reported alive after it was reaped, and has answered no probe since
	superseded bool      // another boot of its node has taken over
	replaced   bool      // it is dead, and a live node has its name or address
	pruned     bool      // to be reaped as soon as it is dead
	prunedAt   time.Time // when pruning was last asked for
	probeAt    time.Time // the soonest that it is probed again
}

// live reports whether Serf calls the boot alive, and this agent has no reason to
// disagree.
func (b *boot) live() bool { return b.Status == model.MemberAlive && !b.foundGone && !b.unverified }

func (b boot) String() string { return fmt.Sprintf("%q at %s", b.Name, b.Addr) }

// preferredTo reports whether b rather than other should stand for their node. A live
// boot wins over a dead one. Of two live boots the earlier wins, so a clone displaces
// nobody; after a restart, a probe soon finds the earlier one gone. Of two dead boots
// the later wins, since it shows how the node ended.
func (b *boot) preferredTo(other *boot) bool {
	if b.live() != other.live() {
		return b.live()
	}
	earlier := cmp.Or(cmp.Compare(b.started, other.started), cmp.Compare(b.BootID, other.BootID)) < 0
	if b.live() {
		return earlier
	}
	return !earlier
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
	reaped, _ := lru.New[model.Boot, struct{}](maxReaped) // fails only for a size below 1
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
		// An agent that was suspended still gossips, as alive, boots that others have reaped.
		seen.unverified = r.reaped.Contains(seen.Boot)
		r.boots[seen.Boot] = &seen
	case known.Status != model.MemberAlive && seen.Status == model.MemberAlive:
		seen.unverified = known.unverified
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
//
// Serf asks only about members that it has marked as failed or left, so a zero here
// never removes a live one. A boot that is not listed goes at once. A server stays for
// hours, because Serf keeps trying to reconnect to a failed member, and that is how
// agents find a server again after an outage. Reaping too early is repaired too: the
// boot is listed again once it is reported alive and answers a probe.
func (r *roster) reapAfter(id model.Boot) time.Duration {
	b := r.boots[id]
	switch {
	case b == nil:
		return r.reconnectTimeout
	case b.superseded || b.pruned || b.unverified || b.Waiting:
		return 0
	case b.Server != nil:
		return max(r.reconnectTimeout, minServerReap)
	case b.replaced:
		return min(cmp.Or(b.ReapAfter, r.reconnectTimeout), replacedReap)
	}
	return cmp.Or(b.ReapAfter, r.reconnectTimeout)
}

// reap forgets a boot, but keeps its ID, so that outdated gossip alone cannot bring it
// back.
func (r *roster) reap(id model.Boot) {
	delete(r.boots, id)
	r.reaped.Add(id, struct{}{})
}

// current returns the boot that stands for each node but this one. It marks the node's
// other dead boots as superseded, so that they are reaped and never stand for it again.
//
// A dead boot that started after the current one is not marked yet. The current one may
// have crashed without Serf noticing, and the node then restarted and left. Both are
// kept until a probe of the current one shows which is true.
func (r *roster) current() map[string]*boot {
	current := make(map[string]*boot, len(r.boots))
	for _, b := range r.boots {
		if b.unverified || b.superseded || b.NodeID == r.self.NodeID {
			continue
		}
		if best := current[b.NodeID]; best == nil || b.preferredTo(best) {
			current[b.NodeID] = b
		}
	}
	for _, b := range r.boots {
		best := current[b.NodeID]
		if b.live() || b.unverified || b == best {
			continue
		}
		if best == nil || best.started >= b.started {
			b.superseded = true
		}
	}
	return current
}

// members draws this agent's conclusions from what Serf and the probes have said, and
// returns the lists behind Pool.All and Pool.Members.
func (r *roster) members() (all, shown []model.Member) {
	current := r.current()
	r.chooseClusters(current)
	r.findMissing(current)
	boots := []*boot{&r.self}
	for _, b := range current {
		if !r.foreign(b) {
			boots = append(boots, b)
		} else if !b.live() {
			// Otherwise it would be listed again once its datacenter has no chosen cluster.
			b.superseded = true
		}
	}
	markReplaced(boots)
	slices.SortFunc(boots, func(a, b *boot) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.NodeID, b.NodeID))
	})
	all, shown = make([]model.Member, 0, len(boots)), make([]model.Member, 0, len(boots))
	for _, b := range boots {
		m := b.Member
		if b.foundGone && m.Status == model.MemberAlive {
			m.Status = model.MemberFailed
		}
		all = append(all, m)
		if b == &r.self || !b.Waiting && !b.replaced && !b.pruned {
			shown = append(shown, m)
		}
	}
	return all, shown
}

// markReplaced marks the dead boots whose name or address a live one has taken.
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
