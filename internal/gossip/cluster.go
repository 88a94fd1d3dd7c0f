package gossip

import (
	"maps"
	"slices"
	"time"

	"muster/internal/model"
)

const (
	// promiseTime is how long an agent without a cluster holds to the one it was
	// told of: long enough to hear from that cluster's servers.
	promiseTime = 3 * time.Second
	// maxMissing keeps a hello within its size.
	maxMissing = 16
)

// clusters is the part of the roster that knows which cluster each datacenter is.
//
// A cluster is chosen once. A client keeps its own, and a server those of the other
// datacenters, however long their servers are away: silence may be a partition,
// and whoever answers at their addresses may be a stranger.
type clusters struct {
	chosen       map[string]string // by datacenter
	missing      map[string]string // the chosen ones that have no live server; replaced, never changed
	predecessors []string          // of a client's cluster, as its peers have told

	promised   string // for this agent's datacenter, while none is chosen
	promisedAt time.Time
}

// clusterOf returns the only cluster ID that this agent accepts in a
// datacenter, or "" if it would accept any.
func (r *roster) clusterOf(datacenter string, now time.Time) string {
	if id := r.chosen[datacenter]; id != "" {
		return id
	}
	if datacenter == r.self.Datacenter && now.Sub(r.promisedAt) < promiseTime {
		return r.promised
	}
	return ""
}

// accepts reports whether a member of the given cluster may enter the pool.
// Accepting one on a server's word commits this agent at once, before the
// roster hears of that server, so that it cannot bridge two clusters.
func (r *roster) accepts(datacenter, id string, vouched bool, now time.Time) bool {
	ours := r.clusterOf(datacenter, now)
	if ours == "" && id != "" && vouched && datacenter == r.self.Datacenter {
		r.promised, r.promisedAt = id, now
	}
	return ours == "" || id == "" || id == ours
}

// chooseClusters gives each datacenter that has no cluster the one that its live
// servers show. Another datacenter's is given up once all its servers have left.
func (r *roster) chooseClusters(current map[string]*boot) {
	own, before := r.self.Datacenter, r.chosen
	r.chosen = map[string]string{}
	for datacenter, id := range before {
		if datacenter != own && !retired(current, datacenter, id) {
			r.chosen[datacenter] = id
		}
	}
	if r.self.ClusterID != "" {
		r.chosen[own] = r.self.ClusterID
	}
	for _, b := range current {
		// A server that waits for admission goes by the live servers, and keeps to the same ones.
		unchanged := b.Datacenter == own && r.self.ClusterID == "" && b.ClusterID == before[own]
		if b.serves() && (r.chosen[b.Datacenter] == "" || unchanged) {
			r.chosen[b.Datacenter] = b.ClusterID
		}
	}
	if r.self.Server == nil {
		r.self.ClusterID = r.chosen[own]
	}

	r.missing = maps.Clone(r.chosen)
	if r.self.Server != nil {
		delete(r.missing, own)
	}
	for _, b := range current {
		if b.serves() && b.ClusterID == r.missing[b.Datacenter] {
			delete(r.missing, b.Datacenter)
		}
	}
}

// serves reports whether b is a live server that has a cluster.
func (b *boot) serves() bool { return b.Server != nil && b.ClusterID != "" && b.live() }

// retired reports whether a cluster has servers in the pool, and all have left.
func retired(current map[string]*boot, datacenter, id string) (found bool) {
	for _, b := range current {
		if b.Datacenter != datacenter || b.ClusterID != id {
			continue
		}
		if b.Status != model.MemberLeft && !b.pruned {
			return false
		}
		found = true
	}
	return found
}

// choose replaces a datacenter's cluster by its successor.
func (r *roster) choose(datacenter, id string, predecessors []string) {
	r.chosen[datacenter] = id
	if datacenter == r.self.Datacenter {
		r.self.ClusterID, r.predecessors = id, predecessors
	}
}

// someMissing returns as many of the missing clusters as a hello has room for.
func (r *roster) someMissing() map[string]string {
	some := map[string]string{}
	for _, datacenter := range slices.Sorted(maps.Keys(r.missing))[:min(len(r.missing), maxMissing)] {
		some[datacenter] = r.missing[datacenter]
	}
	return some
}

// foreign reports whether a boot, let in before it or this agent had its present
// cluster ID, has turned out to belong to another cluster.
func (r *roster) foreign(b *boot) bool {
	ours := r.chosen[b.Datacenter]
	return ours != "" && b.ClusterID != "" && b.ClusterID != ours
}

// ClusterOf returns the cluster that this agent knows a datacenter as, or "".
func (p *Pool) ClusterOf(datacenter string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.roster.chosen[datacenter]
}
