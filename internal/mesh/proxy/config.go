package proxy

import (
	"fmt"

	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

// A config is a plan made ready for traffic. It never changes, and it shares with the config
// before it every part that the plan left alone, with that part's connections and counters.
type config struct {
	plan      *plan.Plan
	listeners map[socketName]*listener
	clusters  map[string]*cluster
	policies  map[string]*intention.Policy
	trust     *trust
	providers map[string]*jwtProvider
	accessLog *accessLog
	// problems names what could not be made ready. Such a part refuses its traffic.
	problems []string
}

func (p *Proxy) compile(old *config, next *plan.Plan) *config {
	c := &config{
		plan:      next,
		listeners: make(map[socketName]*listener, len(next.Listeners)),
		clusters:  make(map[string]*cluster, len(next.Clusters)),
		policies:  make(map[string]*intention.Policy, len(next.Policies)),
	}
	c.problems = append(c.problems, next.Proxy.Warnings...)
	c.compileTrust(old)
	c.compileProviders(old)
	c.compileAccessLog(old, p.options)
	for name, spec := range next.Clusters {
		c.clusters[name] = p.compileCluster(name, spec, next.Endpoints, old.clusters[name])
	}
	for name, spec := range next.Policies {
		c.policies[name] = c.compilePolicy(name, spec, old)
	}
	for _, spec := range next.Listeners {
		name := socketName{spec.Network, spec.Address}
		l := old.listeners[name]
		if l == nil || l.Listener != spec {
			l = compileListener(spec)
		}
		c.listeners[name] = l
		c.problems = append(c.problems, l.problems...)
	}
	return c
}

// compilePolicy returns nil, which denies everything, for rules that cannot be read.
func (c *config) compilePolicy(name string, spec *plan.Policy, old *config) *intention.Policy {
	if before := old.policies[name]; before != nil && old.plan.Policies[name] == spec {
		return before
	}
	policy, err := intention.Compile(spec.Rules, spec.Normalization)
	if err != nil {
		c.problemf("Denying every caller of %s: %v", name, err)
	}
	return policy
}

func (c *config) problemf(format string, args ...any) {
	c.problems = append(c.problems, fmt.Sprintf(format, args...))
}

// retire releases what next does not share.
func (c *config) retire(next *config) {
	c.trust.retirePeers(next.trust)
	for name, before := range c.clusters {
		before.retire(next.clusters[name])
	}
	if c.accessLog != nil && c.accessLog != next.accessLog {
		c.accessLog.close()
	}
}
