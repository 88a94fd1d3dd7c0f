package gossip

import (
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/model"
)

// Refusal is a recent occasion on which this agent and another would not gossip.
type Refusal struct {
	Peer    netip.Addr
	Cause   model.RefusalCause
	Reason  string
	Missing string    // the cluster whose servers are missing, for model.RefusedRebuilt
	At      time.Time // the latest time

	boot model.Boot // the other agent's, if it said
}

const maxRefusals = 32

type refusalLog struct {
	sync.Mutex
	recent []Refusal
}

// Refusals returns the latest refusals in either direction, oldest first.
func (p *Pool) Refusals() []Refusal {
	p.dropResolvedRefusals(p.view.Load())
	p.refusals.Lock()
	defer p.refusals.Unlock()
	return slices.Clone(p.refusals.recent)
}

// dropResolvedRefusals forgets refusals over cluster IDs whose agent has since become a
// live member with a cluster, as v shows.
func (p *Pool) dropResolvedRefusals(v *memberView) {
	p.refusals.Lock()
	defer p.refusals.Unlock()
	p.refusals.recent = slices.DeleteFunc(p.refusals.recent, func(r Refusal) bool {
		return r.aboutCluster() && v.alive(r.boot) && v.byNode[r.boot.NodeID].ClusterID != ""
	})
}

func (r Refusal) aboutCluster() bool {
	return r.Cause == model.RefusedForeign || r.Cause == model.RefusedRebuilt || r.Cause == model.RefusedSucceeded
}

// dropClusterRefusals forgets all refusals over cluster IDs, which no longer apply once
// this agent has followed a successor.
func (p *Pool) dropClusterRefusals() {
	p.refusals.Lock()
	defer p.refusals.Unlock()
	p.refusals.recent = slices.DeleteFunc(p.refusals.recent, Refusal.aboutCluster)
}

// noteRefusal records a refusal, and logs it unless it is a repeat.
func (p *Pool) noteRefusal(peer netip.Addr, id model.Boot, r *refusal) {
	metrics.IncrCounter([]string{"lifecycle", "join_refused"}, 1)
	p.refusals.Lock()
	defer p.refusals.Unlock()
	same := func(old Refusal) bool { return old.Peer == peer && old.Reason == r.reason }
	repeat := slices.ContainsFunc(p.refusals.recent, same)
	// Also drop the same boot's refusals for other causes, whose advice no longer fits.
	recent := slices.DeleteFunc(p.refusals.recent, func(old Refusal) bool {
		return same(old) || old.boot == id && old.Cause != r.cause
	})
	if !repeat {
		level := slog.LevelError
		if r.cause == model.RefusedSucceeded {
			level = slog.LevelInfo // most clients are refused once before they follow a successor
		}
		p.log.Log(p.ctx, level, "join refused", "peer", peer, "reason", r.reason)
	}
	recent = append(recent, Refusal{Peer: peer, Cause: r.cause, Reason: r.reason, Missing: r.missing, At: time.Now(), boot: id})
	p.refusals.recent = recent[max(0, len(recent)-maxRefusals):]
}
