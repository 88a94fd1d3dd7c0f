package peering

import (
	"cmp"
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/state"
)

// meshExport returns what a peer's proxies need to call a service, or nil if it is not in the mesh.
func meshExport(s *state.Snapshot, datacenter, peer, service string) (*model.MeshExport, []state.Topic) {
	topics := []state.Topic{state.VirtualIPsTopic(service)}
	// The name in a certificate is the one that the catalog has, in its own case.
	name := s.VirtualIPs(service).Service
	if spiffe.ValidateName(name) != nil {
		return nil, topics
	}
	entries, trustDomain := s.Entries(), s.MeshRoots().TrustDomain()
	export := &model.MeshExport{
		SNI:      strings.ToLower(chain.Address{Service: name, Peer: peer}.ServerName(trustDomain)),
		Protocol: entry.Protocol(entries, name), Status: model.Critical,
	}
	for _, target := range chain.ForPeers(entries, name, datacenter) {
		identity := spiffe.Service{TrustDomain: trustDomain, Datacenter: datacenter, Name: target.Service}.String()
		if slices.Contains(export.Identities, identity) || spiffe.ValidateName(target.Service) != nil {
			continue
		}
		export.Identities = append(export.Identities, identity)
		for _, instance := range s.MeshInstances(target.Service) {
			if status := instance.Status(); export.Status != model.Passing && status != model.Critical {
				export.Status = status
			}
		}
		topics = append(topics, s.MeshInstanceTopics(target.Service)...)
	}
	return export, slices.Concat(topics, entries.Topics(), []state.Topic{state.CARootsTopic()})
}

// meshGateways returns the mesh gateways as peers reach them.
func meshGateways(s *state.Snapshot) ([]model.ServiceAddress, []state.Topic) {
	return gatewayAddresses(s, true), []state.Topic{state.GatewaysTopic(model.KindMeshGateway)}
}

// gatewayAddresses lists the healthy gateways. With none it lists them all: a check or an agent may
// be at fault, and a peer that was told of no address could never call again.
func gatewayAddresses(s *state.Snapshot, wan bool) (addresses []model.ServiceAddress) {
	isUp := func(gateway model.Instance) bool { return gateway.Status() != model.Critical }
	gateways := s.Gateways(model.KindMeshGateway)
	anyUp := slices.ContainsFunc(gateways, isUp)
	for _, gateway := range gateways {
		host, port := gateway.MeshAddress(wan)
		address := model.ServiceAddress{Address: host, Port: port}
		if (isUp(gateway) || !anyUp) && model.ValidatePeerAddresses([]string{hostPortOf(address)}) == nil {
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, func(a, b model.ServiceAddress) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), cmp.Compare(a.Port, b.Port))
	})
	addresses = slices.Compact(addresses)
	return addresses[:min(len(addresses), model.MaxPeerAddresses)]
}

func hostPortOf(address model.ServiceAddress) string {
	return model.JoinHostPort(address.Address, address.Port)
}

// advertisedAddresses returns where peers dial this datacenter.
func advertisedAddresses(s *state.Snapshot, servers []string) ([]string, error) {
	return gatewaysOr(s, true, servers)
}

// gatewaysOr returns the mesh gateways if the mesh entry sends peering streams through them.
func gatewaysOr(s *state.Snapshot, wan bool, direct []string) (addresses []string, _ error) {
	if !entry.Get[*entry.Mesh](s.Entries(), entry.MeshName).PeersThroughGateways() {
		return direct, nil
	}
	for _, gateway := range gatewayAddresses(s, wan) {
		addresses = append(addresses, hostPortOf(gateway))
	}
	if len(addresses) == 0 {
		return nil, model.ErrInvalid.Errorf("the mesh entry sets PeerThroughMeshGateways, and this datacenter has no mesh gateway")
	}
	return addresses, nil
}

// checkIdentities keeps a peer from having a local service, or another peer's, answer for its own.
func checkIdentities(export *model.MeshExport, trustDomain string) error {
	if export == nil {
		return nil
	}
	for _, identity := range export.Identities {
		if id, err := spiffe.ParseService(identity); err != nil || id.TrustDomain != trustDomain {
			return model.ErrInvalid.Errorf("%.200q is not a service in the trust domain %s", identity, trustDomain)
		}
	}
	return nil
}
