package httpapi

import (
	"slices"

	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/catalog/nodes", byServers, catalogNodes},
	route{"GET /v1/catalog/services", byServers, catalogServices},
	route{"GET /v1/catalog/service/", byServers, catalogInstances},
	route{"GET /v1/catalog/node/", byServers, catalogNodeServiceMap},
	route{"GET /v1/catalog/node-services/", byServers, catalogNodeServiceList},
)

func catalogNodes(r *request) (any, error) {
	selected, err := selectionOf[catalogNode](r)
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.ListNodes, op.None{}, func(nodes []*model.Node) (any, error) {
		nodes, err := sortNear(r, nodes, func(node *model.Node) string { return node.Name })
		if err != nil {
			return nil, err
		}
		var shown []catalogNode
		for _, node := range nodes {
			if node.HasMeta(selected.nodeMeta) {
				shown = append(shown, r.showNode(r.datacenter(), node))
			}
		}
		return selected.filter.keep(shown)
	})
}

func catalogServices(r *request) (any, error) {
	selected, err := selectionOf[catalogService](r)
	if err != nil {
		return nil, err
	}
	if selected.filter == nil && selected.nodeMeta == nil {
		return serveRead(r, op.ListServices, op.None{}, func(names map[string][]string) (any, error) { return names, nil })
	}
	return serveRead(r, op.ListInstances, selected.nodeMeta, func(instances []model.Instance) (any, error) {
		matching, err := selected.filter.keep(convert(instances, r.catalogService))
		return tagsByService(matching), err
	})
}

func tagsByService(instances []catalogService) map[string][]string {
	names := map[string][]string{}
	for _, instance := range instances {
		names[instance.ServiceName] = append(names[instance.ServiceName], instance.ServiceTags...)
	}
	for name, tags := range names {
		slices.Sort(tags)
		names[name] = list(slices.Compact(tags))
	}
	return names
}

func catalogInstances(r *request) (any, error) {
	name, selected, err := subjectAndSelection[catalogService](r, "service name")
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.ServiceInstances, name, func(instances []model.Instance) (any, error) {
		return selectInstances(r, selected, instances, r.catalogService)
	})
}

// nodeWithServices holds its services as a list, or as a map by ID.
type nodeWithServices[S any] struct {
	Node     *catalogNode
	Services S
}

func catalogNodeServiceMap(r *request) (any, error) {
	return serveNodeServices(r, func(found nodeWithServices[[]agentService]) any {
		if found.Node == nil {
			return found.Node // a 200 with null, as in Consul
		}
		byID := make(map[string]agentService, len(found.Services))
		for _, service := range found.Services {
			byID[service.ID] = service
		}
		return nodeWithServices[map[string]agentService]{found.Node, byID}
	})
}

func catalogNodeServiceList(r *request) (any, error) {
	return serveNodeServices(r, func(found nodeWithServices[[]agentService]) any { return found })
}

func serveNodeServices(r *request, shape func(nodeWithServices[[]agentService]) any) (any, error) {
	name, selected, err := subjectAndSelection[agentService](r, "node name")
	if err != nil {
		return nil, err
	}
	render := func(detail model.NodeDetail) (_ any, err error) {
		var found nodeWithServices[[]agentService]
		if detail.Node != nil {
			show := func(service *model.Service) agentService { return r.showService(r.datacenter(), service) }
			found.Node = new(r.showNode(r.datacenter(), detail.Node))
			found.Services, err = selected.filter.keep(convert(detail.Services, show))
		}
		return shape(found), err
	}
	if id := r.nodeID(name); id != "" {
		return serveRead(r, op.NodeDetail, op.NodeRef{ID: id}, render)
	}
	return serveRead(r, op.NodeServices, name, render)
}
