package gossip

import (
	"maps"
	"slices"
	"time"

	"muster/internal/model"
)

const (
	// provisionalTime is how long a provisional choice lasts: long enough for gossip to
	// list that cluster's servers, which makes the choice final.
	provisionalTime = 3 * time.Second
	// maxMissing keeps a hello within its size.
	maxMissing = 16
)

// clusters is the part of the roster that knows which cluster each datacenter is.
//
// A cluster is chosen once. A client keeps its own, and a server keeps those of the
// other datacenters, however long their servers are away. Silence may be only a
// partition, and whoever now answers at those addresses may be an unrelated cluster,
// which would get this agent's tokens and registrations. The choice is saved
// (cluster_file.go), so a restart does not reopen it. It ends only when this agent
// leaves, when a successor takes over, or, for another datacenter, when all its servers
// have left.
type clusters struct {
	chosen       map[string]string // by datacenter
	missing      map[string]string // the chosen ones that have no live server; replaced, never changed
	predecessors []string          // of a client's cluster, as its peers have told

	provisional   string // for this agent's datacenter, while none is chosen
	provisionalAt time.Time
}

// clusterOf returns the only cluster ID that this agent accepts in a
// datacenter, or "" if it would accept any.
func (r *roster) clusterOf(datacenter string, now time.Time) string {
	if id := r.chosen[datacenter]; id != "" {
		return id
	}
	if datacenter == r.self.Datacenter && now.Sub(r.provisionalAt) < provisionalTime {
		return r.provisional
	}
	return ""
}

// accepts reports whether a member of the given cluster may enter the pool. One that
// has no cluster yet always may.
func (r *roster) accepts(datacenter, id string, now time.Time) bool {
	ours := r.clusterOf(datacenter, now)
	return ours == "" || id == "" || id == ours
}

// chooseProvisionally binds an agent that has no cluster to the one it has just
// admitted. The roster hears of that cluster's servers only later, from Serf. An
// agent that joins two clusters at once would admit both meanwhile, and merge them.
func (r *roster) chooseProvisionally(datacenter, id string, now time.Time) {
	if id != "" && datacenter == r.self.Datacenter && r.clusterOf(datacenter, now) == "" {
		r.provisional, r.provisionalAt = id, now
	}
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
		// A server that is not in Raft yet has no cluster ID of its own, and goes by
		// the live servers. If they disagree, it keeps its earlier choice.
		unchanged := b.Datacenter == own && r.self.ClusterID == "" && b.ClusterID == before[own]
		if b.isLiveServer() && (r.chosen[b.Datacenter] == "" || unchanged) {
			r.chosen[b.Datacenter] = b.ClusterID
		}
	}
	if r.self.Server == nil {
		r.self.ClusterID = r.chosen[own]
	}
}

// findMissing notes which of the chosen clusters have no live server.
func (r *roster) findMissing(current map[string]*boot) {
	r.missing = maps.Clone(r.chosen)
	if r.self.Server != nil {
		delete(r.missing, r.self.Datacenter)
	}
	for _, b := range current {
		if b.isLiveServer() && b.ClusterID == r.missing[b.Datacenter] {
			delete(r.missing, b.Datacenter)
		}
	}
}

// isLiveServer reports whether b is a live server that has a cluster.
func (b *boot) isLiveServer() bool { return b.Server != nil && b.ClusterID != "" && b.live() }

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

// foreign reports whether a boot belongs to another cluster. Such a boot is in the pool
// if it was admitted before it, or this agent, had its present cluster ID.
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
