package state

import "muster/internal/model"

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
			usage.Mesh["connect-native"]++
		}
	}
	usage.Services = len(names)
	return usage
}
