package agent

import (
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/acl"
	"muster/internal/doctor"
	"muster/internal/doctor/diagnose"
	"muster/internal/op"
)

// serveFleet has a server take clients' reports.
func (a *Agent) serveFleet() {
	reports := &doctor.Reports{LAN: a.lan}
	a.server.ServeFleet(reports)
	reported := findingGauge{name: "reported"}
	a.metrics.Sample(func() {
		counts := map[diagnose.Code]int{}
		for _, report := range reports.Current() {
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

// startReporting has the agent examine itself from now on.
func (a *Agent) startReporting() error {
	reporter := &doctor.Reporter{Doctor: a.newDoctor()}
	a.background(reporter.Run)
	own := findingGauge{name: "finding"}
	a.metrics.Sample(func() { own.set(codesOf(reporter.Findings())) })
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

func (g *findingGauge) set(values map[diagnose.Code]int) {
	if g.seen == nil {
		g.seen = map[diagnose.Code]bool{}
	}
	for code := range values {
		g.seen[code] = true
	}
	for code := range g.seen {
		metrics.SetGaugeWithLabels([]string{"doctor", g.name}, float32(values[code]), []metrics.Label{{Name: "code", Value: string(code)}})
	}
}
