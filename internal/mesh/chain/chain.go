// Package chain compiles the routers, splitters and resolvers that apply to a service into its
// discovery chain: a graph from the service's name to the sets of instances that serve it.
//
// Apply runs Check, so a change to what this package refuses is a change of the stored format.
package chain

import (
	"time"

	"muster/internal/mesh/entry"
)

// Request says which chain to compile.
type Request struct {
	Service string
	// Datacenter is where a target is, unless an entry says otherwise.
	Datacenter string
	Overrides
}

// Overrides come from an upstream's own settings, and win over the entries.
type Overrides struct {
	// Protocol, if it is "tcp", also leaves out routers and splitters.
	Protocol       string        `cbor:",omitzero"`
	MeshGateway    string        `cbor:",omitzero"`
	ConnectTimeout time.Duration `cbor:",omitzero"`
}

// Chain is a compiled discovery chain. A router leads to splitters and resolvers, a splitter
// only to resolvers, and a resolver to targets.
type Chain struct {
	Service    string
	Datacenter string
	Protocol   string
	// Default means that no router, splitter or resolver applies.
	Default bool
	// Overridden holds the overrides that made a difference.
	Overridden Overrides
	// ServiceMeta is the meta of the service's service-defaults.
	ServiceMeta map[string]string
	// Start is a key of Nodes.
	Start   string
	Nodes   map[string]*Node
	Targets map[string]*Target
}

// NodeType is a stage of a chain.
type NodeType string

// The stages, in the order in which traffic passes them.
const (
	RouterNode   NodeType = "router"
	SplitterNode NodeType = "splitter"
	ResolverNode NodeType = "resolver"
)

// Node is one step of a chain. It has Routes, Splits or a Resolver, by its type.
type Node struct {
	Type     NodeType
	Name     string
	Routes   []Route   `cbor:",omitzero"`
	Splits   []Split   `cbor:",omitzero"`
	Resolver *Resolver `cbor:",omitzero"`
	// LoadBalancer is a resolver's own. A splitter has the first that hashes among its resolvers'.
	LoadBalancer *entry.LoadBalancer `cbor:",omitzero"`
}

func (n *Node) key() string { return string(n.Type) + ":" + n.Name }

// Route is one route of a router. Next is a key of Chain.Nodes.
type Route struct {
	Definition entry.ServiceRoute
	Next       string
}

// Split is a share of traffic, after nested splitters have been multiplied out.
type Split struct {
	// Weight is a percentage.
	Weight float64
	// Definitions are the splits that led here, the outermost first.
	Definitions []entry.ServiceSplit
	// Next is the key of a resolver in Chain.Nodes.
	Next string
}

// Resolver names a target, and those to use while it has no healthy instance.
type Resolver struct {
	// Default means that the service has no service-resolver.
	Default        bool
	ConnectTimeout time.Duration
	RequestTimeout time.Duration `cbor:",omitzero"`
	// Target and Failover are keys of Chain.Targets.
	Target   string
	Failover []string `cbor:",omitzero"`
}

// Target is a set of instances.
type Target struct {
	Address
	Definition entry.ServiceResolverSubset
	// MeshGateway is the mode: "none", "local", "remote" or empty.
	MeshGateway    string
	ConnectTimeout time.Duration
	// ExternalSNI is set for a service that is outside the mesh.
	ExternalSNI string `cbor:",omitzero"`
	// Destination holds the outside addresses that the service stands for, if any.
	Destination *entry.DestinationConfig `cbor:",omitzero"`
	// DialedDirectly lets transparent proxies call single instances by their own addresses.
	DialedDirectly bool `cbor:",omitzero"`
}

// Address names a target. It has a Datacenter or a Peer.
type Address struct {
	Service    string
	Subset     string `cbor:",omitzero"`
	Datacenter string `cbor:",omitzero"`
	Peer       string `cbor:",omitzero"`
}

// ID is the target's key in a chain, in Consul's form.
func (a Address) ID() string {
	if a.Peer != "" {
		return a.qualifiedName() + ".default.default.external." + a.Peer
	}
	return a.qualifiedName() + ".default.default." + a.Datacenter
}

// ServerName is the SNI by which gateways route to the target.
func (a Address) ServerName(trustDomain string) string {
	if a.Peer != "" {
		return a.qualifiedName() + ".default.default." + a.Peer + ".external." + trustDomain
	}
	return a.qualifiedName() + ".default." + a.Datacenter + ".internal." + trustDomain
}

func (a Address) qualifiedName() string {
	if a.Subset == "" {
		return a.Service
	}
	return a.Subset + "." + a.Service
}
