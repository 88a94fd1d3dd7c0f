package explain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// A branch is one way through the chain.
type branch struct {
	targets []*chain.Target // the first choice, then its failovers
	request *Request        // as it leaves the source's proxy; nil if none was asked about
	// serving is the target that takes the traffic. It is nil if that could not be told.
	serving *choice
	// perRequest means that the destination allows some requests, and judges each.
	perRequest bool
}

// followChain finds the branches that the traffic can take.
func (w *walk) followChain() error {
	if w.DestinationPeer != "" {
		w.followToPeer()
		return nil
	}
	compiled, err := w.world.Chain(w.upstream)
	switch {
	case errors.Is(err, model.ErrInvalid):
		return w.wrong(editEntry(entry.KindServiceResolver, w.Destination), "%v", err)
	case err != nil:
		return err
	}
	request, start := w.Request, compiled.Nodes[compiled.Start]
	if request != nil && entry.IsHTTP(compiled.Protocol) {
		normal := *request
		if normal.Path, err = intention.NormalizationOf(w.world.Entries(w.Datacenter)).Path(request.Path); err != nil {
			return w.wrong(muster("connect", "explain", "-path", "PATH", w.Source, w.Destination), "The proxy refuses the request: %v", err)
		}
		request = &normal
	}
	if start.Type != chain.RouterNode {
		w.ok("%s traffic goes to %s", strings.ToUpper(compiled.Protocol), w.addBranches(compiled, start, request, nil))
		if w.SourcePeer != "" {
			return w.keepLocalTargets(w.branches[0])
		}
		return nil
	}
	for at, route := range start.Routes {
		if request != nil && !request.matches(route.Definition.HTTP()) {
			continue
		}
		name := fmt.Sprintf("Route %d%s", at+1, describeMatch(route.Definition.HTTP()))
		if at == len(start.Routes)-1 {
			name = "The default route"
		}
		sent := request.rewritten(route.Definition)
		headers := cmp.Or(route.Definition.Destination, &entry.ServiceRouteDestination{}).RequestHeaders
		leadsTo := w.addBranches(compiled, compiled.Nodes[route.Next], sent, headers)
		if request == nil {
			w.ok("%s leads to %s", name, leadsTo)
			continue
		}
		w.ok("%s sends %s %s to %s", name, sent.Method, sent.Path, leadsTo)
		break
	}
	return nil
}

// addBranches adds those that start at a splitter or a resolver, and describes them.
func (w *walk) addBranches(c *chain.Chain, node *chain.Node, request *Request, routeHeaders *entry.HTTPHeaderModifiers) string {
	if node.Type == chain.ResolverNode {
		return w.addBranch(c, node.Resolver, request.withHeaders(routeHeaders))
	}
	var shares []string
	for _, split := range node.Splits {
		if split.Weight == 0 {
			continue
		}
		sent := request
		for _, definition := range slices.Backward(split.Definitions) {
			sent = sent.withHeaders(definition.RequestHeaders)
		}
		shares = append(shares, fmt.Sprintf("%.4g%% %s", split.Weight, w.addBranch(c, c.Nodes[split.Next].Resolver, sent.withHeaders(routeHeaders))))
	}
	return "a split: " + list(shares)
}

func (w *walk) addBranch(c *chain.Chain, resolver *chain.Resolver, request *Request) string {
	b := &branch{targets: []*chain.Target{c.Targets[resolver.Target]}, request: request}
	var failovers []string
	for _, id := range resolver.Failover {
		b.targets, failovers = append(b.targets, c.Targets[id]), append(failovers, w.name(c.Targets[id]))
	}
	w.branches = append(w.branches, b)
	if len(failovers) > 0 {
		return fmt.Sprintf("%s, failing over to %s", w.name(b.targets[0]), list(failovers))
	}
	return w.name(b.targets[0])
}

func (w *walk) name(target *chain.Target) string {
	name := target.Service
	if target.Subset != "" {
		name += " (subset " + target.Subset + ")"
	}
	switch {
	case target.Peer != "":
		return name + " of the peer " + target.Peer
	case target.Datacenter != w.Datacenter:
		return name + " in " + target.Datacenter
	}
	return name
}

func describeMatch(m entry.ServiceRouteHTTPMatch) string {
	conditions := slices.Clone(m.Methods)
	switch {
	case m.PathExact != "":
		conditions = append(conditions, "path "+m.PathExact)
	case m.PathPrefix != "":
		conditions = append(conditions, "prefix "+m.PathPrefix)
	case m.PathRegex != "":
		conditions = append(conditions, "regex "+m.PathRegex)
	}
	for _, header := range m.Header {
		conditions = append(conditions, "header "+header.Name)
	}
	for _, parameter := range m.QueryParam {
		conditions = append(conditions, "parameter "+parameter.Name)
	}
	if len(conditions) == 0 {
		return ""
	}
	return " (" + list(conditions) + ")"
}
