package explain

import (
	"cmp"
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// MaxEdges bounds each side of a Topology.
const MaxEdges = 2000

// A Mesh is one datacenter's Network, which can also be listed. Its lists leave out what the
// caller may not read. It must give the same chain, by pointer, for the same request.
type Mesh interface {
	Network
	// Services lists those that have a virtual IP.
	Services() []string
	// LeadingTo lists a service, and those whose chains name it.
	LeadingTo(service string) []string
	// IntendedBy lists the destinations of the intentions that name a source.
	IntendedBy(source string) []string
	// GatewayLinks lists what every gateway serves.
	GatewayLinks() []model.GatewayService
	Imports() []model.ImportedMeshService
	// ExportsAnsweredBy lists the exports whose calls a service may answer.
	ExportsAnsweredBy(service string) []model.GatewayExport
}

// A Topology is the edges that end and start at one service, the worst first.
type Topology struct {
	Callers, Callees []Edge
	// OmittedCallers and OmittedCallees count the edges past MaxEdges.
	OmittedCallers, OmittedCallees int
	// Targets has the health of each target of the service's chain, by ID, if it is known.
	Targets map[string]TargetHealth
}

// TargetHealth counts the instances of a target, and those that proxies send to. A peer's service counts as one.
type TargetHealth struct {
	Healthy, Total int
	Partial        bool `json:",omitempty"` // there may be others, which the caller may not read
}

// A survey judges many calls, and keeps what they have in common.
type survey struct {
	mesh       Mesh
	datacenter string
	choices    map[*chain.Target]*choice
	healths    map[branchKey]branchHealth
}

// Survey finds who calls a service and whom it calls, and judges each edge with the steps of Explain.
// It leaves out the step on certificates, which depends on the time.
func Survey(mesh Mesh, service, datacenter string) (t Topology, err error) {
	s := &survey{mesh: mesh, datacenter: datacenter, choices: map[*chain.Target]*choice{}, healths: map[branchKey]branchHealth{}}
	if t.Callers, err = s.callers(service); err != nil {
		return t, err
	}
	if t.Callees, err = s.callees(service); err != nil {
		return t, err
	}
	t.Callers, t.OmittedCallers = worstFirst(t.Callers)
	t.Callees, t.OmittedCallees = worstFirst(t.Callees)
	t.Targets = s.targets(service)
	return t, nil
}

func worstFirst(edges []Edge) (kept []Edge, omitted int) {
	slices.SortStableFunc(edges, func(a, b Edge) int {
		return cmp.Or(compareEdges(a, b), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination))
	})
	kept = edges[:min(len(edges), MaxEdges)]
	return kept, len(edges) - len(kept)
}

func (s *survey) callers(service string) (edges []Edge, _ error) {
	calls, err := s.callsTo(service)
	if err != nil {
		return nil, err
	}
	for _, c := range calls {
		found, err := s.judge(c)
		if err != nil {
			return nil, err
		}
		here := slices.DeleteFunc(slices.Clone(found), func(e Edge) bool { return !e.endsAt(service) })
		if len(here) == 0 && strings.EqualFold(c.upstream.DestinationName, service) {
			here = found // the service is only a name, whose chain leads to others
		}
		edges = append(edges, here...)
	}
	return edges, nil
}

func (s *survey) callees(service string) (edges []Edge, _ error) {
	calls, err := s.callsFrom(service)
	if err != nil {
		return nil, err
	}
	for _, c := range calls {
		found, err := s.judge(c)
		if err != nil {
			return nil, err
		}
		edges = append(edges, found...)
	}
	return edges, nil
}

// isNamed reports whether an intention is about just this pair of services.
func (s *survey) isNamed(source, destination string) bool {
	rules, _ := s.mesh.Rules(destination, s.datacenter) // one that cannot be read names nobody
	deciding := rules.About(intention.Source{Name: source}).Intentions
	return len(deciding) > 0 && deciding[0].Name == source && deciding[0].Destination != entry.Wildcard
}

func (s *survey) targets(service string) map[string]TargetHealth {
	w := s.walk(Question{Destination: service})
	compiled, err := s.mesh.Chain(w.upstream)
	if err != nil {
		return nil // the chain's own route says why
	}
	healths := map[string]TargetHealth{}
	for id, target := range compiled.Targets {
		c, err := w.choose([]*chain.Target{target})
		if err != nil {
			continue
		}
		health := TargetHealth{Healthy: len(c.usable), Total: len(c.members), Partial: c.all.Partial}
		if c.imported.Name != "" {
			health.Total = 1
		}
		healths[id] = health
	}
	return healths
}

func (s *survey) walk(q Question) *walk {
	q.Datacenter = s.datacenter
	w := newWalk(s.mesh, q)
	w.choices = s.choices
	return w
}
