package httpapi

import (
	"errors"

	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/catalog/nodes", byServers, catalogNodes},
	route{"GET /v1/catalog/services", byServers, catalogServices},
	route{"GET /v1/catalog/service/", byServers, catalogOf(op.ServiceInstances)},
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
		return selected.filter.Keep(shown)
	})
}

func catalogServices(r *request) (any, error) {
	selected, err := selectionOf[model.ServiceRow](r)
	if err != nil {
		return nil, err
	}
	asRead := func(names map[string][]string) (any, error) { return names, nil }
	if selected.filter == nil && selected.nodeMeta == nil {
		return serveRead(r, op.ListServices, op.None{}, asRead)
	}
	search := op.ServiceSearch{Datacenter: r.datacenter(), NodeMeta: selected.nodeMeta, Filter: r.query.Get("filter")}
	if body, err := serveRead(r, op.FindServices, search, asRead); !errors.Is(err, model.ErrUnsupported) {
		return body, err
	}
	// A server of release 0.1 cannot search, and shows only the nodes that the token may read.
	return serveRead(r, op.ListInstances, selected.nodeMeta, func(instances []model.Instance) (any, error) {
		matching, err := selected.filter.Keep(convert(instances, r.serviceRow))
		return model.TagsByService(matching), err
	})
}

// catalogOf serves a read of instances without their checks.
func catalogOf(read *op.Read[string, []model.Instance]) handler {
	return func(r *request) (any, error) {
		name, selected, err := subjectAndSelection[model.ServiceRow](r, "service name")
		if err != nil {
			return nil, err
		}
		return serveMergedIfAsked(r, read, op.Merged[read], name, func(instances []model.Instance) (any, error) {
			return selectInstances(r, selected, instances, r.serviceRow)
		})
	}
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
			found.Services, err = selected.filter.Keep(convert(detail.Services, show))
		}
		return shape(found), err
	}
	if id := r.nodeID(name); id != "" {
		return serveMergedIfAsked(r, op.NodeDetail, op.MergedNodeDetail, op.NodeRef{ID: id}, render)
	}
	return serveMergedIfAsked(r, op.NodeServices, op.MergedNodeServices, name, render)
}
