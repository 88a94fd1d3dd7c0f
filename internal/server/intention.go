package server

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"muster/internal/acl"
	"muster/internal/doctor/diagnose"
	"muster/internal/mesh/chain"
	"muster/internal/mesh/intention"
	"muster/internal/model"
	"muster/internal/op"
)

// ServeIntentions lets the doctor ask for the upstreams that no intention allows.
func (s *Server) ServeIntentions(datacenter string) {
	Handle(s, op.DeniedUpstreams, func(_ context.Context, call *Call, _ op.None) ([]diagnose.DeniedUpstream, error) {
		return deniedUpstreams(call, datacenter), nil
	})
}

func deniedUpstreams(call *Call, datacenter string) (denied []diagnose.DeniedUpstream) {
	policies := map[string]*intention.Policy{}
	policyOf := func(destination string) *intention.Policy {
		if policies[destination] == nil {
			// Stored rules compile, and a nil policy would deny.
			policies[destination], _ = intention.Compile(op.IntentionRulesIn(call.State, call.Rights, destination), intention.Normalization{})
		}
		return policies[destination]
	}
	for upstream, sources := range upstreamCallers(call, datacenter) {
		compiled, err := chain.Compile(call.State.Entries(), chain.Request{Service: upstream, Datacenter: datacenter})
		if err != nil {
			continue // only while a secondary datacenter is half-way through a copy
		}
		destinations := firstChoices(compiled)
		for source := range sources {
			caller := intention.Source{Name: source}
			admits := func(destination string) bool { return policyOf(destination).Admits(caller) }
			if len(destinations) > 0 && !slices.ContainsFunc(destinations, admits) {
				denied = append(denied, diagnose.DeniedUpstream{
					Source: source, Upstream: upstream, Destination: destinations[0],
					ByDefault: policyOf(destinations[0]).Connection(caller).Cause == intention.CauseDefault,
				})
			}
		}
	}
	slices.SortFunc(denied, func(a, b diagnose.DeniedUpstream) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Upstream, b.Upstream))
	})
	return denied
}

// upstreamCallers returns the services that have each service of this datacenter as an upstream,
// as far as the caller may read.
func upstreamCallers(call *Call, datacenter string) map[string]map[string]bool {
	readable := func(service string) bool { return call.Rights.Allows(acl.Service, service, acl.Read) }
	callers := map[string]map[string]bool{}
	for instance := range call.State.AllInstances() {
		proxy := instance.Service
		source := proxy.MeshName()
		if source == "" || !readable(proxy.Name) || !readable(source) || !call.Rights.Allows(acl.Node, instance.Node.Name, acl.Read) {
			continue
		}
		for _, u := range proxy.ProxyConfig().Upstreams {
			here := u.DestinationPeer == "" && cmp.Or(u.Datacenter, datacenter) == datacenter
			if !here || u.DestinationType == model.UpstreamPreparedQuery || u.DestinationName == intention.Wildcard || !readable(u.DestinationName) {
				continue
			}
			if callers[u.DestinationName] == nil {
				callers[u.DestinationName] = map[string]bool{}
			}
			callers[u.DestinationName][source] = true
		}
	}
	return callers
}

// firstChoices returns the services that a chain leads to before any failover. It returns none
// if one of them is beyond this datacenter's intentions.
func firstChoices(compiled *chain.Chain) []string {
	services := map[string]bool{}
	for _, node := range compiled.Nodes {
		if node.Resolver == nil {
			continue
		}
		target := compiled.Targets[node.Resolver.Target]
		if target.Datacenter != compiled.Datacenter || target.ExternalSNI != "" {
			return nil
		}
		services[target.Service] = true
	}
	return slices.Sorted(maps.Keys(services))
}
