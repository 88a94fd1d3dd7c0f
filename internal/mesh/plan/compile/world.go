package compile

import (
	"errors"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// ErrPending is a World's error for what it has not heard yet.
var ErrPending = errors.New("not known yet")

// A World answers what a plan depends on. The compiler asks only for what the proxy needs, so the
// questions that it asks are also the list of what must be followed. After an error it leaves out
// the part that needed the answer, and goes on.
type World interface {
	Roots() (model.CARoots, error)
	Leaf(service string, dnsNames []string) (*plan.Certificate, error)
	// Settings needs service:write on the service.
	Settings(kind plan.Kind, service string) (Settings, error)
	Chain(chain.Request) (*chain.Chain, error)
	Instances(Selection) ([]model.Instance, error)
	MeshGateways(datacenter string) ([]model.Instance, error)
	Query(name, datacenter string) (model.QueryResult, error)
	Datacenters() ([]string, error)

	// Services lists every service in the mesh, and VirtualIPs gives one.
	Services() ([]model.VirtualIPs, error)
	VirtualIPs(service string) (model.VirtualIPs, error)
	// IntentionsFrom returns the intentions that cover a caller.
	IntentionsFrom(service string) ([]intention.Intention, error)
	// GatewayServices returns the names that a gateway's entry gives, with wildcards expanded.
	GatewayServices(gateway string) ([]string, error)

	// Imported returns a peer's service, which has no name unless it takes mesh traffic.
	Imported(peer, service string) (model.ImportedMeshService, error)
	Imports() ([]model.ImportedMeshService, error)
}

// Settings holds the entries that configure a service's or gateway's own proxies.
type Settings struct {
	Entries entry.Set
	// DefaultAllow decides where no intention does.
	DefaultAllow bool
	Peering      model.ProxyPeering
}

// Selection picks instances of a service, whatever their health.
type Selection struct {
	Service    string
	Datacenter string
	// Filter is a subset's expression.
	Filter string
	// Direct picks the service's own instances, instead of those that take its mesh traffic.
	Direct bool
}

// Registration is a proxy, and what its agent adds to it.
type Registration struct {
	Service    *model.Service
	Node       string
	Datacenter string
	// Domains are the DNS domains, with no final dot.
	Domains []string
	// TranslateWAN has instances in other datacenters reached at their WAN addresses.
	TranslateWAN bool
	// CheckSources are the addresses from which the agent's checks come, besides loopback.
	CheckSources []string
}
