package state

import (
	"cmp"

	"muster/internal/model"
)

// nativeKind is what native services are counted under.
const nativeKind = "connect-native"

// CatalogUsage counts the catalog.
func (s *Snapshot) CatalogUsage() model.Usage {
	usage := model.Usage{Nodes: nodes.len(s), Instances: services.len(s), Mesh: map[string]int{}}
	names := map[string]bool{}
	for _, service := range services.scan(s, "") {
		names[fold(service.Name)] = true
		if service.Kind != "" {
			usage.Mesh[service.Kind]++
		} else if service.Name != model.ServerServiceName {
			usage.Billable++
		}
		if service.ConnectConfig().Native {
			usage.Mesh[nativeKind]++
		}
	}
	usage.Services = len(names)
	return usage
}

// MeshUsage gives the Mesh and Billable of CatalogUsage, and visits no plain service.
func (s *Snapshot) MeshUsage() (byKind map[string]int, billable int) {
	byKind = map[string]int{
		model.KindConnectProxy: 0, nativeKind: 0, model.KindMeshGateway: 0,
		model.KindTerminatingGateway: 0, model.KindIngressGateway: 0, model.KindAPIGateway: 0,
	}
	billable = services.len(s) - len(s.BareInstances(model.ServerServiceName))
	for _, x := range []*instanceIndex{byMeshName, byGatewayKind} {
		for instance := range x.listed(s, "", 0) {
			byKind[cmp.Or(instance.Service.Kind, nativeKind)]++
			if instance.Service.Kind != "" {
				billable--
			}
		}
	}
	return byKind, billable
}
