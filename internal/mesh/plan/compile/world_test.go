package compile

import (
	"cmp"
	"slices"
	"strings"

	"muster/internal/filter"
	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// fakeWorld answers from memory. Its instances' nodes carry their datacenter as meta.
type fakeWorld struct {
	entries      entry.Set
	instances    []model.Instance
	defaultAllow bool
	peering      model.ProxyPeering
	imports      []model.ImportedMeshService
	denied       []string // the services on which the token lacks service:write
}

func (w *fakeWorld) Roots() (model.CARoots, error) {
	return model.CARoots{{Active: true, TrustDomain: "td", Cert: "root"}}, nil
}

func (w *fakeWorld) Leaf(service string, dnsNames []string) (*plan.Certificate, error) {
	return &plan.Certificate{CertPEM: strings.Join(append([]string{"leaf of " + service}, dnsNames...), " ")}, nil
}

func (w *fakeWorld) Settings(_ plan.Kind, service string) (Settings, error) {
	if slices.Contains(w.denied, service) {
		return Settings{}, model.ErrDenied
	}
	return Settings{Entries: w.entries, DefaultAllow: w.defaultAllow, Peering: w.peering}, nil
}

func (w *fakeWorld) Chain(request chain.Request) (*chain.Chain, error) {
	return chain.Compile(w.entries, request)
}

func (w *fakeWorld) in(datacenter string, keep func(*model.Service) bool) (found []model.Instance) {
	for _, instance := range w.instances {
		if instance.Node.Meta["dc"] == datacenter && keep(instance.Service) {
			found = append(found, instance)
		}
	}
	return found
}

func (w *fakeWorld) Instances(s Selection) ([]model.Instance, error) {
	f, err := filter.Parse[model.Instance](s.Filter)
	if err != nil {
		return nil, err
	}
	return f.Keep(w.in(s.Datacenter, func(service *model.Service) bool {
		return s.Direct && service.Name == s.Service || !s.Direct && service.MeshName() == s.Service
	}))
}

func (w *fakeWorld) MeshGateways(datacenter string) ([]model.Instance, error) {
	return w.in(datacenter, func(service *model.Service) bool { return service.Kind == model.KindMeshGateway }), nil
}

// Query finds db in dc2, or in the peer east.
func (w *fakeWorld) Query(name, _ string) (model.QueryResult, error) {
	if name == "db-of-east" {
		return model.QueryResult{Service: "db", Datacenter: "dc1", Peer: "east"}, nil
	}
	if name != "nearest-db" {
		return model.QueryResult{}, model.ErrQueryNotFound
	}
	instances, err := w.Instances(Selection{Service: "db", Datacenter: "dc2"})
	return model.QueryResult{Service: "db", Datacenter: "dc2", Instances: instances}, err
}

func (w *fakeWorld) Datacenters() ([]string, error) { return []string{"dc1", "dc2"}, nil }

func (w *fakeWorld) Services() (services []model.VirtualIPs, _ error) {
	var names []string
	for _, instance := range w.in("dc1", func(service *model.Service) bool { return service.MeshName() != "" }) {
		names = append(names, instance.Service.MeshName())
	}
	slices.Sort(names)
	for i, name := range slices.Compact(names) {
		services = append(services, model.VirtualIPs{Service: name, Automatic: "240.0.0." + string(rune('1'+i))})
	}
	return services, nil
}

func (w *fakeWorld) VirtualIPs(name string) (model.VirtualIPs, error) {
	services, _ := w.Services()
	if i := slices.IndexFunc(services, func(ips model.VirtualIPs) bool { return ips.Service == name }); i >= 0 {
		return services[i], nil
	}
	return model.VirtualIPs{}, nil
}

func (w *fakeWorld) IntentionsFrom(service string) (found []intention.Intention, _ error) {
	for _, e := range entriesOf[*entry.ServiceIntentions](w.entries) {
		for _, i := range intention.Of(e, model.Indexes{}) {
			if i.Covers(intention.Source{Name: service}) {
				found = append(found, i)
			}
		}
	}
	return found, nil
}

func (w *fakeWorld) GatewayServices(string) (names []string, _ error) {
	for _, instance := range w.in("dc1", func(service *model.Service) bool { return !service.IsGateway() }) {
		names = append(names, cmp.Or(instance.Service.MeshName(), instance.Service.Name))
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (w *fakeWorld) Imported(peer, service string) (model.ImportedMeshService, error) {
	for _, imported := range w.imports {
		if imported.Peer == peer && imported.Name == service {
			return imported, nil
		}
	}
	return model.ImportedMeshService{}, nil
}

func (w *fakeWorld) Imports() ([]model.ImportedMeshService, error) { return w.imports, nil }
