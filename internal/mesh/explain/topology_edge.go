package explain

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/model"
)

// An Outcome is what becomes of the traffic on an edge.
type Outcome string

// The outcomes, from worst to best.
const (
	Denied     Outcome = "denied"
	NoInstance Outcome = "no-instance" // the destination has no healthy one
	Broken     Outcome = "broken"      // something else on the way is wrong, such as the source's sidecar
	Undecided  Outcome = "unknown"
	PerRequest Outcome = "per-request" // some requests are allowed
	Allowed    Outcome = "allowed"
)

func (o Outcome) rank() int {
	return slices.Index([]Outcome{Denied, NoInstance, Broken, Undecided, PerRequest, Allowed}, o)
}

// An Edge is one service's traffic to another.
type Edge struct {
	Source     string // * stands for a peer's services that no intention names
	SourcePeer string `json:",omitempty"`
	By         string // ByUpstream or the like
	// Upstream is the name that the source asks for, and Destination the service that its chain leads to.
	Upstream        string
	UpstreamPeer    string `json:",omitempty"`
	Destination     string
	DestinationPeer string `json:",omitempty"`
	Datacenter      string `json:",omitempty"` // the destination's, if it is another
	// FailoverTo is the target that takes the traffic, while the destination has no healthy instance.
	FailoverTo string `json:",omitempty"`
	// Decider is the service whose intentions apply, if they are this cluster's.
	Decider string `json:",omitempty"`
	Outcome Outcome
	Reason  string
}

// compareEdges puts the worse outcome first, and of two alike the edge that has failed over.
func compareEdges(a, b Edge) int {
	return cmp.Or(cmp.Compare(a.Outcome.rank(), b.Outcome.rank()), cmp.Compare(b.FailoverTo, a.FailoverTo))
}

func (e Edge) endsAt(service string) bool {
	isFirstChoice := strings.EqualFold(e.Destination, service) && e.DestinationPeer == "" && e.Datacenter == ""
	return isFirstChoice || e.FailoverTo != "" && strings.EqualFold(e.Decider, service)
}

// finding runs some stages, and returns their worst step, or else their first.
func (w *walk) finding(stages ...func() error) (Step, error) {
	w.steps = nil
	for _, run := range stages {
		err := w.passOver(run())
		if errors.Is(err, errWrong) {
			return w.steps[len(w.steps)-1], nil
		}
		if err != nil {
			return Step{}, err
		}
	}
	if len(w.steps) == 0 {
		return Step{Status: OK}, nil
	}
	unknown := slices.IndexFunc(w.steps, func(step Step) bool { return step.Status == Unknown })
	return w.steps[max(unknown, 0)], nil
}

// judge returns an edge for each service that a call leads to.
func (s *survey) judge(c call) (edges []Edge, _ error) {
	u := c.upstream
	base := Edge{
		Source: c.source.Name, SourcePeer: c.source.Peer, By: c.by,
		Upstream: u.DestinationName, UpstreamPeer: u.DestinationPeer, Destination: u.DestinationName, DestinationPeer: u.DestinationPeer,
	}
	w := s.walk(Question{Source: c.source.Name, SourcePeer: c.source.Peer, Destination: u.DestinationName})
	w.useUpstream(u, cmp.Or(c.proxy, &model.ProxyConfig{}))
	start, err := w.finding(func() error { return w.checkSource(c) })
	switch {
	case err != nil:
		return nil, err
	case c.by == ByQuery:
		return []Edge{base.decided(Undecided, Step{Summary: "A prepared query chooses the service each time that it runs"})}, nil
	case c.by == model.KindTerminatingGateway:
		return w.judgeLink(base, start)
	}
	route, err := w.finding(w.followChain)
	switch {
	case err != nil:
		return nil, err
	case route.Status == Wrong:
		return []Edge{base.decided(Broken, route)}, nil
	case route.Status == Unknown:
		return []Edge{base.decided(Undecided, route)}, nil
	}
	places := map[chain.Address]int{}
	for _, b := range w.branches {
		edge, err := s.judgeBranch(w, b, base, start)
		if err != nil {
			return nil, err
		}
		if c.isImplied() && s.isNoise(edge, b) {
			continue
		}
		address := b.targets[0].Address
		address.Subset = ""
		switch at, seen := places[address]; {
		case !seen:
			places[address], edges = len(edges), append(edges, edge)
		case compareEdges(edge, edges[at]) < 0:
			edges[at] = edge
		}
	}
	return edges, nil
}

// isNoise reports whether an implied edge could carry nothing, and nobody has said that it should.
// Under a default of deny, every service would otherwise have a denied edge from every other.
func (s *survey) isNoise(e Edge, b *branch) bool {
	absent := b.serving != nil && b.serving.Peer == "" && len(b.serving.all.Instances) == 0
	return (e.Outcome == Denied || absent) && !s.isNamed(e.Source, e.Destination)
}

func (e Edge) decided(outcome Outcome, by Step) Edge {
	e.Outcome, e.Reason = outcome, by.Summary
	return e
}

// checkSource takes the place of checkUpstream for a call whose upstream is known.
func (w *walk) checkSource(c call) error {
	switch c.by {
	case ByPeer:
		return w.checkExport()
	case ByNative:
		return nil
	case ByUpstream, ByQuery, ByTransparent:
		return w.checkRunning(c.from, "The sidecar of "+w.Source)
	}
	gateways, err := w.world.Instances(w.Source, w.Datacenter)
	if err != nil {
		return err
	}
	return w.checkRunning(gateways, "The gateway "+w.Source)
}

func (w *walk) checkRunning(proxies Listing, name string) error {
	switch {
	case len(proxies.Instances) == 0:
		return w.wrongUnless(proxies.Partial, "", "%s has no instances", name)
	case slices.ContainsFunc(proxies.Instances, func(i model.Instance) bool { return proxyFault(i) == nil }):
		return nil
	}
	first := proxies.Instances[0]
	return w.wrongUnless(proxies.Partial, startProxy(first), "%s is not running: %s", name, describeFault(first, proxyFault(first)))
}

// judgeLink judges the edge from a terminating gateway to a service, to which no intention applies.
func (w *walk) judgeLink(e Edge, start Step) ([]Edge, error) {
	health, err := w.finding(func() error {
		compiled, err := w.world.Chain(w.upstream)
		if err != nil {
			return err
		}
		target := &chain.Target{Address: chain.Address{Service: w.Destination, Datacenter: w.Datacenter}}
		return w.checkBehindGateway(&choice{Target: cmp.Or(compiled.Targets[target.ID()], target), name: w.Destination})
	})
	passes := Step{Status: OK, Summary: "The gateway passes on what the intentions of " + w.Destination + " allow"}
	return []Edge{e.weighed(start, health, passes, NoInstance, Allowed)}, err
}

// A branchKey tells branches apart within a chain. A peer's call may have fewer targets than another's.
type branchKey struct {
	first   *chain.Target
	targets int
}

// branchHealth is what the steps on instances and sidecars found, which is the same for every source.
type branchHealth struct {
	Step
	serving *choice
}

func (s *survey) judgeBranch(w *walk, b *branch, e Edge, start Step) (_ Edge, err error) {
	first := b.targets[0]
	key := branchKey{first, len(b.targets)}
	health, known := s.healths[key]
	if !known {
		health.Step, err = w.finding(func() error { return w.checkInstances(b) }, func() error { return w.checkSidecars(b) })
		if err != nil {
			return e, err
		}
		health.serving = b.serving
		s.healths[key] = health
	}
	b.serving = health.serving
	access, err := w.finding(func() error { return w.checkIntentions(b) })

	e.Destination, e.DestinationPeer = first.Service, first.Peer
	if first.Peer == "" && first.Datacenter != w.Datacenter {
		e.Datacenter = first.Datacenter
	}
	serving := s.servingTarget(b)
	if serving != first {
		e.FailoverTo = w.name(serving)
	}
	if serving.Peer == "" {
		e.Decider = serving.Service
	}
	ifUnhealthy, ifAllowed := Broken, Allowed
	if b.serving != nil && (len(b.serving.usable) == 0 || b.serving.Peer == "" && b.serving.usable[0].Service.IsGateway()) {
		ifUnhealthy = NoInstance
	}
	if b.perRequest {
		ifAllowed = PerRequest
	}
	return e.weighed(start, health.Step, access, ifUnhealthy, ifAllowed), err
}

// servingTarget returns the target that takes a branch's traffic, or else the first whose health is not known.
func (s *survey) servingTarget(b *branch) *chain.Target {
	if b.serving != nil {
		return b.serving.Target
	}
	unknown := slices.IndexFunc(b.targets, func(target *chain.Target) bool { return s.choices[target] == nil })
	return b.targets[max(unknown, 0)]
}

// weighed puts a denial before all else, since it outlasts a failure.
func (e Edge) weighed(start, health, access Step, ifUnhealthy, ifAllowed Outcome) Edge {
	switch {
	case access.Status == Wrong:
		return e.decided(Denied, access)
	case health.Status == Wrong:
		return e.decided(ifUnhealthy, health)
	case start.Status == Wrong:
		return e.decided(Broken, start)
	}
	for _, step := range []Step{health, access, start} {
		if step.Status == Unknown {
			return e.decided(Undecided, step)
		}
	}
	return e.decided(ifAllowed, access)
}
