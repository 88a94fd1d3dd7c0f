package httpapi

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"net/http"
	"strings"
	"time"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/discovery-chain/", byServers, getDiscoveryChain},
	route{"POST /v1/discovery-chain/", byServers, getDiscoveryChain},
)

func getDiscoveryChain(r *request) (any, error) {
	service, err := r.subject("service name")
	if err != nil {
		return nil, err
	}
	q := chain.Request{Service: service, Datacenter: strings.ToLower(cmp.Or(r.query.Get("compile-dc"), r.datacenter()))}
	if r.Method == http.MethodPost {
		if q.Overrides, err = r.chainOverrides(); err != nil {
			return nil, err
		}
	}
	return serveRead(r, op.DiscoveryChain, q, func(reply op.ChainReply) (any, error) {
		if reply.TrustDomain == "" {
			return nil, model.ErrFailed.Errorf("The mesh has no certificate authority yet, and a chain's names need its trust domain")
		}
		return struct{ Chain compiledChain }{wireChain(reply.Chain, reply.TrustDomain)}, nil
	})
}

func (r *request) chainOverrides() (chain.Overrides, error) {
	var body struct {
		OverrideMeshGateway    model.MeshGatewayConfig
		OverrideProtocol       string
		OverrideConnectTimeout time.Duration
	}
	if err := r.decode(&body); err != nil {
		return chain.Overrides{}, err
	}
	protocol := strings.ToLower(body.OverrideProtocol)
	switch {
	case protocol != "" && protocol != entry.TCP && !entry.IsHTTP(protocol):
		return chain.Overrides{}, model.ErrInvalid.Errorf("Invalid OverrideProtocol: %.40q is not tcp, http, http2 or grpc", protocol)
	case body.OverrideConnectTimeout < 0:
		return chain.Overrides{}, model.ErrInvalid.Errorf("Invalid OverrideConnectTimeout: it must not be negative")
	}
	overrides := chain.Overrides{Protocol: protocol, MeshGateway: body.OverrideMeshGateway.Mode, ConnectTimeout: body.OverrideConnectTimeout}
	return overrides, body.OverrideMeshGateway.Validate("OverrideMeshGateway")
}

type compiledChain struct {
	ServiceName       string
	Namespace         string
	Partition         string
	Datacenter        string
	CustomizationHash string `json:",omitempty"`
	Default           bool   `json:",omitempty"`
	Protocol          string
	ServiceMeta       map[string]string `json:",omitempty"`
	StartNode         string
	Nodes             map[string]chainNode
	Targets           map[string]chainTarget
}

type chainNode struct {
	Type         chain.NodeType
	Name         string
	Routes       []chainRoute        `json:",omitempty"`
	Splits       []chainSplit        `json:",omitempty"`
	Resolver     *chainResolver      `json:",omitempty"`
	LoadBalancer *entry.LoadBalancer `json:",omitempty"`
}

type chainRoute struct {
	Definition entry.ServiceRoute
	NextNode   string
}

type chainSplit struct {
	Definition entry.ServiceSplit
	Weight     float64
	NextNode   string
}

type chainResolver struct {
	Default        bool `json:",omitempty"`
	ConnectTimeout string
	RequestTimeout string `json:",omitempty"`
	Target         string
	Failover       struct{ Targets []string } `json:",omitzero"`
}

type chainTarget struct {
	ID             string
	Service        string
	ServiceSubset  string `json:",omitempty"`
	Namespace      string
	Partition      string
	Datacenter     string `json:",omitempty"`
	Peer           string `json:",omitempty"`
	MeshGateway    model.MeshGatewayConfig
	Subset         entry.ServiceResolverSubset
	ConnectTimeout string
	External       bool `json:",omitempty"`
	SNI            string
	Name           string
}

func wireChain(c *chain.Chain, trustDomain string) compiledChain {
	shown := compiledChain{
		ServiceName: c.Service, Namespace: entry.DefaultName, Partition: entry.DefaultName, Datacenter: c.Datacenter,
		Default: c.Default, Protocol: c.Protocol, ServiceMeta: c.ServiceMeta, StartNode: c.Start,
		Nodes: map[string]chainNode{}, Targets: map[string]chainTarget{},
	}
	if c.Overridden != (chain.Overrides{}) {
		shown.CustomizationHash = fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, c.Overridden)))
	}
	for key, node := range c.Nodes {
		shown.Nodes[key] = wireChainNode(node)
	}
	for id, t := range c.Targets {
		name := t.ServerName(trustDomain)
		shown.Targets[id] = chainTarget{
			ID: id, Service: t.Service, ServiceSubset: t.Subset, Namespace: entry.DefaultName, Partition: entry.DefaultName,
			Datacenter: t.Datacenter, Peer: t.Peer, MeshGateway: model.MeshGatewayConfig{Mode: t.MeshGateway}, Subset: t.Definition,
			ConnectTimeout: t.ConnectTimeout.String(), External: t.ExternalSNI != "", SNI: cmp.Or(t.ExternalSNI, name), Name: name,
		}
	}
	return shown
}

func wireChainNode(node *chain.Node) chainNode {
	shown := chainNode{
		Type: node.Type, Name: node.Name, LoadBalancer: node.LoadBalancer,
		Routes: convert(node.Routes, func(route chain.Route) chainRoute { return chainRoute{route.Definition, route.Next} }),
		Splits: convert(node.Splits, func(split chain.Split) chainSplit {
			const precision = 1e4 // hides the error of a weight that was stored in 32 bits
			return chainSplit{split.Definitions[len(split.Definitions)-1], math.Round(split.Weight*precision) / precision, split.Next}
		}),
	}
	if r := node.Resolver; r != nil {
		shown.Resolver = &chainResolver{Default: r.Default, ConnectTimeout: r.ConnectTimeout.String(), Target: r.Target}
		shown.Resolver.Failover.Targets = r.Failover
		if r.RequestTimeout > 0 {
			shown.Resolver.RequestTimeout = r.RequestTimeout.String()
		}
	}
	return shown
}
