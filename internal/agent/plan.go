package agent

import (
	"strings"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/api/httpapi"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan/compile"
	"muster/internal/mesh/plan/feed"
)

func (a *Agent) startPlans() error {
	self := compile.Registration{
		Node: a.cfg.Node.Name, Datacenter: a.cfg.Datacenter, TranslateWAN: a.cfg.TranslateWANAddrs,
		CheckSources: []string{a.cfg.LAN.Advertise.Addr().String()},
	}
	for _, domain := range []string{a.cfg.DNS.Domain, a.cfg.DNS.AltDomain} {
		if domain != "" {
			self.Domains = append(self.Domains, strings.TrimSuffix(domain, "."))
		}
	}
	a.plans = feed.New(feed.Options{
		Agent: self, Registry: a.local, Views: a.views, Leaves: a.leaves,
		Select: httpapi.SelectInstances, DenyByDefault: a.cfg.DefaultIntentionPolicy == entry.Deny,
	})
	a.metrics.Sample(func() { metrics.SetGauge([]string{"mesh", "plan", "streams"}, float32(a.plans.Len())) })
	return nil
}
