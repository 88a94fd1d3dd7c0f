package rpc

import (
	"cmp"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"time"

	"muster/internal/model"
)

// Membership is a gossip pool, as far as finding servers goes.
type Membership interface {
	Members() []model.Member
	// Changed returns a channel that is closed at the next change.
	Changed() <-chan struct{}
}

// A directory ranks the servers in one gossip pool, best first.
type directory struct {
	pool Membership
	seed maphash.Seed // gives each agent its own order, which spreads the load

	mu          sync.Mutex
	changed     <-chan struct{}
	servers     map[string][]candidate // by datacenter; each slice is replaced, never changed
	failed      map[string]failure     // by address
	penaltyEnds time.Time              // when the order next changes by itself; zero if never
}

// A failure is the last time that a request to a server failed.
type failure struct {
	at     time.Time
	silent bool // it gave no answer, not even a refusal
}

type candidate struct {
	addr  string
	ip    netip.Addr
	alive bool
	epoch int // how many recoveries of the cluster it has been through
}

func newDirectory(pool Membership) *directory {
	return &directory{pool: pool, seed: maphash.MakeSeed()}
}

// ranked returns the servers of a datacenter that have not left.
func (d *directory) ranked(datacenter string) []candidate {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.update()
	return d.servers[datacenter]
}

// lists reports whether a server that has not left is at an address, in any datacenter.
func (d *directory) lists(ip netip.Addr) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.update()
	for _, servers := range d.servers {
		if slices.ContainsFunc(servers, func(c candidate) bool { return c.ip == ip }) {
			return true
		}
	}
	return false
}

// update catches up with the pool, and with penalties that have ended. Hold d.mu.
func (d *directory) update() {
	select {
	case <-d.changed:
		d.refresh()
	default:
		if d.changed == nil {
			d.refresh()
		}
	}
	if !d.penaltyEnds.IsZero() && time.Now().After(d.penaltyEnds) {
		d.rank()
	}
}

// demote moves a server behind those that failed longer ago or never did.
func (d *directory) demote(to destination, silent bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failed == nil {
		return
	}
	d.failed[to.addr] = failure{at: time.Now(), silent: silent}
	d.rank()
}

func (d *directory) refresh() {
	d.changed = d.pool.Changed()
	servers, failed := map[string][]candidate{}, map[string]failure{}
	for _, m := range d.pool.Members() {
		if m.Server == nil || m.Status == model.MemberLeft {
			continue
		}
		c := candidate{addr: m.RPCAddr().String(), ip: m.Addr.Addr(), alive: m.Status == model.MemberAlive, epoch: m.Server.Epoch}
		servers[m.Datacenter] = append(servers[m.Datacenter], c)
		failed[c.addr] = d.failed[c.addr]
	}
	d.servers, d.failed = servers, failed
	d.rank()
}

// rank orders the servers, and notes when the first penalty ends.
func (d *directory) rank() {
	d.penaltyEnds = time.Time{}
	for _, last := range d.failed {
		ends := last.at.Add(failurePenalty)
		if time.Now().Before(ends) && (d.penaltyEnds.IsZero() || ends.Before(d.penaltyEnds)) {
			d.penaltyEnds = ends
		}
	}
	for datacenter, candidates := range d.servers {
		d.servers[datacenter] = slices.SortedFunc(slices.Values(candidates), d.compare)
	}
}

func (d *directory) compare(a, b candidate) int {
	if a.alive != b.alive {
		if a.alive {
			return -1
		}
		return 1
	}
	// Failures come before epochs, since a server only advertises its epoch. One with a
	// wrong epoch must not stay first while it fails every request.
	return cmp.Or(
		d.recentFailure(a).Compare(d.recentFailure(b)),
		cmp.Compare(b.epoch, a.epoch),
		cmp.Compare(maphash.String(d.seed, a.addr), maphash.String(d.seed, b.addr)),
	)
}

// failurePenalty is how long a failure lowers a server's rank. It ends so that load
// spreads out again after a restart.
const failurePenalty = time.Minute

func (d *directory) recentFailure(c candidate) time.Time {
	if at := d.failed[c.addr].at; time.Since(at) < failurePenalty {
		return at
	}
	return time.Time{}
}

// recentlyUnreachable reports whether a server gave no answer a moment ago. If that is
// the leader, the router keeps sending through a follower, which may still reach it.
func (d *directory) recentlyUnreachable(addr string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	last := d.failed[addr]
	return last.silent && time.Since(last.at) < 2*dialTimeout
}
