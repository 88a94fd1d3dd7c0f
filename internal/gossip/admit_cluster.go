package gossip

import (
	"cmp"
	"slices"
	"time"

	"muster/internal/model"
)

// admitCluster refuses the sender of a hello if the two agents know a datacenter as
// different clusters. It compares the sender's datacenter and then, if the sender is
// looking for it, this agent's own. The caller holds mu.
//
// peer.ClusterID is the cluster that the sender has saved, and is empty while its choice is
// provisional. h.Cluster is the one that it insists on now, if any. h.Missing names the
// clusters that it remembers and has no live server of.
func (p *Pool) admitCluster(h hello, peer boot, now time.Time) error {
	r, predecessors := p.roster, p.predecessors()
	theirs := cmp.Or(peer.ClusterID, h.Cluster)
	// A sender that holds a predecessor's ID only loosely will adopt this cluster by
	// itself: its choice is provisional, or it is a client of 0.1.0 that has lost its
	// servers.
	if (peer.ClusterID == "" || h.Cluster == "") && slices.Contains(predecessors, theirs) {
		theirs = ""
	}
	if slices.Contains(h.Predecessors, r.provisional) {
		r.provisional = ""
	}
	if !r.accepts(peer.Datacenter, theirs, now) {
		return refuseCluster(peer.Datacenter,
			party{
				boot: r.self, cluster: r.clusterOf(peer.Datacenter, now),
				missing: r.missing[peer.Datacenter] != "", predecessors: predecessors,
			},
			party{
				boot: peer, cluster: theirs,
				missing: h.Missing[peer.Datacenter] != "" || h.Cluster == "", predecessors: h.Predecessors,
			})
	}
	r.chooseProvisionally(peer.Datacenter, theirs, now)
	sought, own := h.Missing[r.self.Datacenter], r.self.ClusterID
	if sought != "" && own != "" && sought != own && !slices.Contains(predecessors, sought) {
		return refuseCluster(r.self.Datacenter,
			party{boot: r.self, cluster: own, predecessors: predecessors},
			party{boot: peer, cluster: sought, missing: true})
	}
	if r.self.Server == nil && own != "" && peer.ClusterID == own && len(h.Predecessors) > len(r.predecessors) {
		r.predecessors = h.Predecessors // to pass on to clients that join through this one
	}
	return nil
}

// A party is one of two agents that disagree about a datacenter's cluster.
type party struct {
	boot
	cluster      string
	missing      bool // it knows no live server of that cluster
	predecessors []string
}

// refuseCluster explains a disagreement, with the advice that fits: one cluster has
// taken over the other, looks like a rebuild of it, or is unrelated.
func refuseCluster(datacenter string, a, b party) error {
	const disagree = "%v knows datacenter %q as cluster %s and %v as cluster %s"
	for _, pair := range [][2]party{{a, b}, {b, a}} {
		old, next := pair[0], pair[1]
		movable := old.Server == nil || old.Datacenter != datacenter
		if movable && slices.Contains(next.predecessors, old.cluster) {
			return refuseFor(model.RefusedSucceeded, disagree+", which has taken over: %q follows once no server of the old cluster answers, "+
				"if it reaches the new one through its own join list or `muster join`",
				old.boot, datacenter, old.cluster, next.boot, next.cluster, old.Name)
		}
		if movable && old.missing && !next.missing {
			r := refuseFor(model.RefusedRebuilt, disagree+": no agent changes cluster unasked; if the second was built to replace the first, "+
				"restore a snapshot into it or run `muster operator raft take-over %s` on one of its servers",
				old.boot, datacenter, old.cluster, next.boot, next.cluster, old.cluster)
			r.missing = old.cluster
			return r
		}
	}
	return refuseFor(model.RefusedForeign, disagree+": clusters that were bootstrapped separately are never merged; to move a node across, "+
		"run `muster leave` on it, empty its data directory and start it with the other cluster's join addresses",
		a.boot, datacenter, a.cluster, b.boot, b.cluster)
}

// checkExpected returns an error if the sender is of a datacenter that this server has
// never met. It applies to addresses that no operator gave. Addresses are reused, and a
// call to a dead server's address must not federate with whoever has it now.
func (p *Pool) checkExpected(h hello) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	peer, r := h.sender(), p.roster
	if peer.Datacenter == r.self.Datacenter || r.chosen[peer.Datacenter] != "" || r.boots[peer.Boot] != nil {
		return nil
	}
	return refusef("%v of datacenter %q has an address that %v remembers for another server; to link the two datacenters, run `muster join -wan %s`",
		peer, peer.Datacenter, r.self, peer.Addr)
}
