package feed

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/leaf"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/plan/compile"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/view"
)

const (
	queryInterval       = time.Second
	datacentersInterval = 2 * time.Second
)

// A world answers one round of the compiler from a session's watches.
type world struct {
	*session
	round *round
}

// A question names what is followed. Its detail is any comparable value.
type question struct {
	about  string
	detail any
}

// as gives an answer its type. One that comes with an error has none.
func as[T any](value any, err error) (T, error) {
	if err != nil {
		var zero T
		return zero, err
	}
	return value.(T), nil
}

func (w world) needIn(datacenter string) need { return need(datacenter == w.Agent.Datacenter) }

// local follows a read of this datacenter, whose request is comparable.
func (w world) local(read op.AnyRead, request any, shape func(view.Result[any]) (any, error)) (any, error) {
	return w.round.ask(question{read.Info().Name, request}, required, w.read(read, "", request, shape))
}

func (w world) Roots() (model.CARoots, error) {
	return as[model.CARoots](w.local(op.ListMeshRoots.Untyped, op.None{}, func(result view.Result[any]) (any, error) {
		if result.Value.(model.CARoots).Active() == nil {
			return nil, errors.New("the mesh has no certificate authority yet: it needs connect.enabled on the servers")
		}
		return result.Value, nil
	}))
}

// Leaf is required for a first plan, which may replace the plan of a proxy that is reconnecting.
func (w world) Leaf(service string, dnsNames []string) (*plan.Certificate, error) {
	follow := func(ctx context.Context, report func(any, error)) {
		w.Leaves.Follow(ctx, leaf.Request{Service: service, Token: w.token, DNSNames: dnsNames}, func(l *leaf.Leaf, err error) {
			if err != nil {
				report(nil, err)
				return
			}
			report(&plan.Certificate{CertPEM: l.CertPEM, KeyPEM: l.KeyPEM}, nil)
		})
	}
	asked := question{"leaf", [2]string{service, strings.Join(dnsNames, " ")}}
	return as[*plan.Certificate](w.round.ask(asked, need(w.sent == nil), follow))
}

func (w world) Settings(kind plan.Kind, service string) (compile.Settings, error) {
	request := op.ProxyRequest{Kind: string(kind), Service: service, Datacenter: w.Agent.Datacenter}
	return as[compile.Settings](w.local(op.GetProxySettings.Untyped, request, func(result view.Result[any]) (any, error) {
		reply := result.Value.(op.ProxySettings)
		settings := compile.Settings{Entries: entry.Set{}, DefaultAllow: reply.DefaultAllow && !w.DenyByDefault, Peering: reply.Peering}
		for _, record := range reply.Entries {
			settings.Entries.Add(record.Entry())
		}
		return settings, nil
	}))
}

// Chain keeps the last chain that compiled. Entries can be at odds for a moment, while they are
// copied from the primary datacenter.
func (w world) Chain(request chain.Request) (*chain.Chain, error) {
	follow := func(ctx context.Context, report func(any, error)) {
		compiled := false
		w.read(op.DiscoveryChain.Untyped, "", request, asIs)(ctx, func(value any, err error) {
			compiled = compiled || err == nil
			if !compiled || !errors.Is(err, model.ErrInvalid) {
				report(value, err)
			}
		})
	}
	reply, err := as[op.ChainReply](w.round.ask(request, required, follow))
	return reply.Chain, err
}

func (w world) Instances(selection compile.Selection) ([]model.Instance, error) {
	read := op.ConnectHealth.Untyped
	if selection.Direct {
		read = op.ServiceHealth.Untyped
	}
	follow := w.read(read, selection.Datacenter, selection.Service, func(result view.Result[any]) (any, error) {
		return view.Memo(result, "subset "+selection.Filter, func() (any, error) { return w.subset(selection, result) })
	})
	return as[[]model.Instance](w.round.ask(selection, w.needIn(selection.Datacenter), follow))
}

// subset applies a selection's filter.
func (s *session) subset(selection compile.Selection, result view.Result[any]) (any, error) {
	instances, err := as[[]model.Instance](readable(result))
	if err != nil || selection.Filter == "" {
		return instances, err
	}
	chosen, err := s.Select(selection.Filter, selection.Datacenter, instances)
	if err != nil {
		return nil, model.ErrInvalid.Errorf("the subset's filter fails: %w", err)
	}
	// A terminating gateway stands for all of a service's subsets, and applies the filter itself.
	for _, instance := range instances {
		if instance.Service.Kind == model.KindTerminatingGateway {
			chosen = append(slices.Clip(chosen), instance)
		}
	}
	return chosen, nil
}

// readable turns a list that ACLs have emptied into an error, so that the proxy can say why.
func readable(result view.Result[any]) (any, error) {
	if result.Filtered && len(result.Value.([]model.Instance)) == 0 {
		return nil, model.ErrDenied.Errorf("the token needs service:read on them and their sidecars, and node:read on their nodes")
	}
	return result.Value, nil
}

func (w world) MeshGateways(datacenter string) ([]model.Instance, error) {
	follow := w.read(op.GatewayHealth.Untyped, datacenter, model.KindMeshGateway, readable)
	return as[[]model.Instance](w.round.ask(question{"gateways", datacenter}, w.needIn(datacenter), follow))
}

func (w world) Query(name, datacenter string) (model.QueryResult, error) {
	follow := poll(queryInterval, func(ctx context.Context) (any, error) {
		call := op.QueryCall{NameOrID: name, Connect: true}
		result, err := view.Ask(ctx, w.Views, op.ExecuteQuery, w.options(datacenter), call)
		return result.Value, err
	})
	return as[model.QueryResult](w.round.ask(question{"query", [2]string{name, datacenter}}, w.needIn(datacenter), follow))
}

// Datacenters forgets none, since a datacenter's gateways may work while its servers are away.
func (w world) Datacenters() ([]string, error) {
	var known []string
	follow := poll(datacentersInterval, func(ctx context.Context) (any, error) {
		opts := w.options("")
		opts.Cached = false
		result, err := view.Ask(ctx, w.Views, op.ListDatacenters, opts, op.None{})
		known = slices.Concat(known, result.Value)
		slices.Sort(known)
		known = slices.Compact(known)
		return known, err
	})
	return as[[]string](w.round.ask(question{about: "datacenters"}, required, follow))
}

func (w world) Services() ([]model.VirtualIPs, error) {
	return as[[]model.VirtualIPs](w.local(op.MeshServices.Untyped, op.None{}, asIs))
}

func (w world) VirtualIPs(service string) (model.VirtualIPs, error) {
	return as[model.VirtualIPs](w.local(op.VirtualIPs.Untyped, service, asIs))
}

func (w world) IntentionsFrom(service string) ([]intention.Intention, error) {
	request := op.IntentionMatchRequest{BySource: true, Names: []string{service}}
	follow := w.read(op.IntentionMatch.Untyped, "", request, func(result view.Result[any]) (any, error) {
		return result.Value.([][]intention.Intention)[0], nil
	})
	return as[[]intention.Intention](w.round.ask(question{"intentions", service}, required, follow))
}

func (w world) GatewayServices(gateway string) ([]string, error) {
	return as[[]string](w.local(op.GatewayServices.Untyped, gateway, func(result view.Result[any]) (any, error) {
		var names []string
		for _, service := range result.Value.([]model.GatewayService) {
			names = append(names, service.Service.Name)
		}
		slices.Sort(names)
		return slices.Compact(names), nil
	}))
}

func (w world) Imported(peer, service string) (model.ImportedMeshService, error) {
	return as[model.ImportedMeshService](w.local(op.ImportedMeshService.Untyped, op.PeerService{Peer: peer, Service: service}, asIs))
}

func (w world) Imports() ([]model.ImportedMeshService, error) {
	return as[[]model.ImportedMeshService](w.local(op.ImportedMeshServices.Untyped, op.None{}, asIs))
}
