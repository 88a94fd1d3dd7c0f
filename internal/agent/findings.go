package agent

import (
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/acl"
	"muster/internal/doctor"
	"muster/internal/doctor/diagnose"
	"muster/internal/model"
	"muster/internal/op"
)

// serveFleet has a server take clients' reports.
func (a *Agent) serveFleet() {
	reports := &doctor.Reports{
		LAN: a.lan, Members: a.everyMember,
		Alive: func(boot model.Boot) bool { return a.lanPool.Alive(boot) || a.hub.Alive(boot) },
	}
	a.server.ServeFleet(reports)
	reported := newFindingGauge("reported", diagnose.RegistrationDenied)
	a.metrics.Sample(func() {
		counts := map[diagnose.Code]int{}
		current := reports.Current()
		metrics.SetGauge([]string{"doctor", "reports"}, float32(len(current)))
		attached := a.hub.Census()
		metrics.SetGauge([]string{"doctor", "clients"}, float32(countLiveClients(a.lan.All())+attached.Alive))
		for _, report := range current {
			if report.Agent != nil {
				for code := range codesOf(diagnose.Own(*report.Agent, a.cfg.Datacenter, time.Now())) {
					counts[code]++
				}
			}
		}
		if a.consensus.Leading() { // dashboards add the servers up
			catalog := op.ExamineCatalog(a.store.Snapshot(), acl.Unrestricted, time.Now())
			counts[diagnose.NoHealthyInstance], counts[diagnose.FlappingCheck] = len(catalog.Unhealthy), len(catalog.Flapping)
		}
		reported.set(counts)
	})
}

func countLiveClients(members []model.Member) (n int) {
	for _, m := range members {
		if m.Server == nil && m.Status == model.MemberAlive {
			n++
		}
	}
	return n
}

// startReporting has the agent examine itself from now on.
func (a *Agent) startReporting() error {
	reporter := &doctor.Reporter{Doctor: a.newDoctor()}
	a.background(reporter.Run)
	own := newFindingGauge("finding", diagnose.RegistrationDenied)
	a.metrics.Sample(func() { own.set(codesOf(reporter.Findings())) })
	if a.cfg.Server {
		a.measureCluster()
	}
	return nil
}

// codesOf gives each code its worst severity, as 1 or 2.
func codesOf(findings []diagnose.Finding) map[diagnose.Code]int {
	ranks := map[diagnose.Code]int{}
	for _, f := range findings {
		ranks[f.Code] = max(ranks[f.Code], f.Severity.Rank())
	}
	return ranks
}

// A findingGauge has a series for each code. One that is no longer found goes to 0, so that its alert ends at once.
type findingGauge struct {
	name string
	seen map[diagnose.Code]bool
}

// newFindingGauge starts with one series, so that a scrape of a healthy agent shows the metric.
func newFindingGauge(name string, first diagnose.Code) *findingGauge {
	return &findingGauge{name: name, seen: map[diagnose.Code]bool{first: true}}
}

func (g *findingGauge) set(values map[diagnose.Code]int) {
	for code := range values {
		g.seen[code] = true
	}
	for code := range g.seen {
		metrics.SetGaugeWithLabels([]string{"doctor", g.name}, float32(values[code]), []metrics.Label{{Name: "code", Value: string(code)}})
	}
}
