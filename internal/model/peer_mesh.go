package model

import (
	"cmp"
	"strconv"
)

// PeerMesh says how to reach a peer's mesh, and how to recognise its services.
type PeerMesh struct {
	Peer        string
	TrustDomain string
	Roots       []string // PEM
	Gateways    []ServiceAddress
	// Conflict, if set, says why the peer is not trusted, and Roots and Gateways are empty.
	Conflict string `cbor:",omitzero"`
}

// An ImportedMeshService is a peer's service that this cluster's proxies can call.
type ImportedMeshService struct {
	Peer, Name string
	VirtualIP  string
	MeshExport
}

// Behind returns the service as the catalog lists it at one of its peer's mesh gateways.
func (s ImportedMeshService) Behind(gateway ServiceAddress, indexes Indexes) Instance {
	name := s.Name + "-sidecar-proxy"
	proxy := PeerInstance{
		Node: "mesh-gateway-" + gateway.Address, NodeAddress: gateway.Address,
		Service: name, ID: name + "-" + strconv.Itoa(gateway.Port), Address: gateway.Address, Port: gateway.Port,
		TaggedAddresses: map[string]ServiceAddress{VirtualAddressTag: {Address: s.VirtualIP, Port: gateway.Port}},
		Weights:         Weights{Passing: 1, Warning: 1}, Status: s.Status,
	}
	instance := proxy.Instance(indexes)
	instance.Service.Kind = KindConnectProxy
	instance.Service.SetMesh(&ProxyConfig{DestinationServiceName: s.Name}, nil)
	return instance
}

// ProxyPeering is what a proxy needs to know of peers.
type ProxyPeering struct {
	Meshes []PeerMesh `cbor:",omitzero"`
	// Exports has them all for a mesh gateway, and for a sidecar those that its service answers.
	Exports []GatewayExport `cbor:",omitzero"`
	// Servers and Dialled are for a mesh gateway: where peering streams go, inward and outward.
	Servers []string      `cbor:",omitzero"`
	Dialled []DialledPeer `cbor:",omitzero"`
}

// A GatewayExport is a service of the mesh, and the peers that may call it.
type GatewayExport struct {
	Service string
	Peers   []string
	// Routed means that the service has a router or a splitter, which a gateway cannot apply.
	Routed bool `cbor:",omitzero"`
}

// A DialledPeer is one to which this datacenter's servers open the peering's stream.
type DialledPeer struct {
	ID        string // of the peering
	Addresses []string
}

// OutboundMeshName is what a proxy asks its own mesh gateway for, to reach a peer's gateways.
func OutboundMeshName(peer, trustDomain string) string { return peer + ".outbound-mesh." + trustDomain }

// OutboundStreamName is what a leader asks its own mesh gateway for, to reach a peer's servers.
func OutboundStreamName(peeringID, trustDomain string) string {
	return peeringID + ".outbound-stream." + trustDomain
}

// MeshAddress returns where an instance takes traffic: from another network if wan is set.
func (i Instance) MeshAddress(wan bool) (host string, port int) {
	service, node := i.Service, i.Node
	if !wan {
		return cmp.Or(service.Address, node.Address), service.DefaultPort()
	}
	tagged := service.TaggedAddresses["wan"]
	return cmp.Or(tagged.Address, service.Address, node.TaggedAddresses["wan"], node.Address), cmp.Or(tagged.Port, service.DefaultPort())
}
