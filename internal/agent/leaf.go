package agent

import (
	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/mesh/leaf"
)

func (a *Agent) startLeaves() error {
	a.leaves = leaf.New(leaf.Options{Router: a.router, Rights: a.rights, Logger: a.named("leaf")})
	a.onStop(a.leaves.Close)
	a.metrics.Sample(func() { metrics.SetGauge([]string{"mesh", "leaf", "held"}, float32(a.leaves.Len())) })
	return nil
}
