package proxy

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// A choice is what is known when an endpoint is chosen.
type choice struct {
	session *session
	hash    uint64
	hashed  bool
	tried   []*endpoint
}

func (ch *choice) hasTried(e *endpoint) bool { return slices.Contains(ch.tried, e) }

// choose returns an endpoint of the first tier that has a good one. If none has, it takes one that
// is avoided, and last of all one that has been tried, since the catalog calls them all healthy.
func (c *cluster) choose(ch *choice) (*endpoint, *failure) {
	if c.Passthrough {
		return c.passthrough(ch.session)
	}
	for _, usable := range [...]func(*endpoint) bool{
		func(e *endpoint) bool { return !ch.hasTried(e) && !e.avoided() },
		func(e *endpoint) bool { return !ch.hasTried(e) },
		func(*endpoint) bool { return true },
	} {
		for _, t := range c.tiers {
			if e := t.choose(&c.Balancer, ch, usable); e != nil {
				return e, nil
			}
		}
	}
	return nil, newFailure(causeNoEndpoint, "%s has no healthy instance", c.Service)
}

// passthrough returns an endpoint, for one use, at the address that the caller first dialled.
func (c *cluster) passthrough(s *session) (*endpoint, *failure) {
	if !s.redirected { // the proxy would dial itself, again and again
		return nil, newFailure(causeNoRoute, "the connection was not redirected to the proxy, so it has no destination")
	}
	if ip := s.destination.Addr(); model.IsVirtualIP(ip) { // no machine has it, so a dial would only time out
		return nil, newFailure(causeNoRoute, "%s is the virtual IP of no service that an intention lets this one call", ip)
	}
	var tls *plan.ClientTLS
	if len(c.Targets) > 0 {
		tls = c.Targets[0].TLS
	}
	e := c.proxy.newEndpoint(socketName{"tcp", s.destination.String()}, tls)
	e.retire()
	return e, nil
}

// A tier is the endpoints of one target.
type tier struct {
	listed  []plan.Endpoint
	members []*endpoint
	// ends has the running sum of the weights, so a number below the last belongs to one member.
	ends []uint64
	// stride steps through those numbers so that each comes once in a round, well spread out.
	stride uint64
	turn   atomic.Uint64
}

func newTier(listed []plan.Endpoint, members []*endpoint) *tier {
	t := &tier{listed: listed, members: members}
	var unit, total uint64
	for _, e := range listed {
		unit = gcd(unit, uint64(max(e.Weight, 1)))
	}
	for _, e := range listed {
		total += uint64(max(e.Weight, 1)) / unit
		t.ends = append(t.ends, total)
	}
	t.stride = uint64(float64(total) / math.Phi)
	for gcd(t.stride, total) > 1 {
		t.stride++
	}
	t.turn.Store(rand.Uint64N(total + 1)) // or every proxy would begin with the same endpoint
	return t
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// choose returns nil if no member is usable.
func (t *tier) choose(balancer *plan.Balancer, ch *choice, usable func(*endpoint) bool) *endpoint {
	switch {
	case len(t.members) == 0:
		return nil
	case len(t.members) == 1:
		return t.firstUsable(0, usable)
	case ch.hashed:
		return t.byHash(ch.hash, usable)
	}
	total := t.ends[len(t.ends)-1]
	random := func() uint64 { return rand.Uint64N(total) }
	switch balancer.Policy {
	case "random", "ring_hash", "maglev": // the last two, for a request with nothing to hash
		return t.draw(random, usable)
	case "least_request":
		best := t.draw(random, usable)
		for range min(max(balancer.ChoiceCount, 2), 100) - 1 {
			if other := t.draw(random, usable); other != nil && best != nil && other.active.Load() < best.active.Load() {
				best = other
			}
		}
		return best
	}
	return t.draw(func() uint64 { return t.turn.Add(1) % total * t.stride % total }, usable)
}

// draw takes numbers from next until one belongs to a usable member. Drawing again shares out the
// traffic of the others, where taking a neighbour would give it all to one.
func (t *tier) draw(next func() uint64, usable func(*endpoint) bool) *endpoint {
	var at int
	for range 4 {
		at, _ = slices.BinarySearch(t.ends, next()+1)
		if usable(t.members[at]) {
			return t.members[at]
		}
	}
	return t.firstUsable(at, usable)
}

func (t *tier) firstUsable(start int, usable func(*endpoint) bool) *endpoint {
	for step := range t.members {
		if e := t.members[(start+step)%len(t.members)]; usable(e) {
			return e
		}
	}
	return nil
}

// byHash is weighted rendezvous hashing. It gives what a ring and Maglev approximate: even shares,
// and no key moves unless its own endpoint comes or goes. It also needs no table.
func (t *tier) byHash(hash uint64, usable func(*endpoint) bool) (best *endpoint) {
	var highest float64
	for at, e := range t.members {
		uniform := (float64(mix(hash^e.seed)>>11) + 0.5) / (1 << 53)
		score := float64(max(t.listed[at].Weight, 1)) / -math.Log(uniform)
		if score > highest && usable(e) {
			best, highest = e, score
		}
	}
	return best
}
