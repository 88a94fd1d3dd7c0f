package agent

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"muster/internal/doctor/diagnose"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	clusterLookInterval = 15 * time.Second
	// authProbeInterval is long, since a probe asks services outside the cluster.
	authProbeInterval = 5 * time.Minute
	surveyTimeout     = 2 * time.Second
)

// measureCluster has a server turn the doctor's findings about its datacenter into metrics.
// Every server does, since the worst findings come with no leader.
func (a *Agent) measureCluster() {
	var latest atomic.Value // map[diagnose.Code]int
	a.background(func(ctx context.Context) {
		var authFaults []model.AuthMethodFault
		probed := time.Now()
		for pace.Sleep(ctx, clusterLookInterval) {
			if !a.consensus.Leading() {
				authFaults = nil
			} else if time.Since(probed) > authProbeInterval {
				authFaults, probed = a.server.ProbeAuthMethods(ctx), time.Now()
			}
			facts := a.clusterFacts(ctx)
			facts.AuthMethods = authFaults
			latest.Store(codesOf(diagnose.Shared(facts)))
		}
	})
	gauge := newFindingGauge("cluster", diagnose.QuorumLost)
	a.metrics.Sample(func() {
		ranks, _ := latest.Load().(map[diagnose.Code]int)
		gauge.set(ranks)
	})
}

// clusterFacts gathers what a server can learn without a token.
func (a *Agent) clusterFacts(ctx context.Context) diagnose.Facts {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	self := a.examineSelf(ctx)
	facts := diagnose.Facts{Now: time.Now(), Datacenter: a.cfg.Datacenter, Members: a.everyMember(), Agents: []diagnose.Agent{self}}
	for _, report := range a.consensus.Survey(ctx) {
		member := slices.IndexFunc(facts.Members, func(m model.Member) bool { return m.NodeID == report.NodeID })
		switch {
		case report.NodeID == self.NodeID:
		case report.Status != nil:
			facts.Agents = append(facts.Agents, diagnose.Agent{Name: report.Status.Name, NodeID: report.NodeID, Raft: report.Status})
		case member >= 0:
			m := facts.Members[member]
			facts.Silent = append(facts.Silent, diagnose.Silence{Member: m, Reason: report.Error, Running: m.Status == model.MemberAlive})
		}
	}
	if a.consensus.Leading() {
		a.server.AddOwnFacts(ctx, &facts)
	}
	return facts
}
