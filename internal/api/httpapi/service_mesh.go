package httpapi

import (
	"errors"
	"slices"

	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/health/connect/", byServers, healthOf(op.ConnectHealth)},
	route{"GET /v1/catalog/connect/", byServers, catalogOf(op.ConnectInstances)},
	route{"GET /v1/health/ingress/", byServers, healthOf(op.IngressHealth)},
	route{"GET /v1/catalog/gateway-services/", byServers, listGatewayServices},
	route{"PUT /v1/internal/service-virtual-ip", byServers, assignVirtualIPs},
)

// serveMergedIfAsked is serveRead, with the merged form of the read for ?merge-central-config.
func serveMergedIfAsked[Q, R any](r *request, plain, merged *op.Read[Q, R], q Q, render func(R) (any, error)) (any, error) {
	if r.flag("merge-central-config") {
		// A server of release 0.1 lacks that read, and has no entries to merge either.
		if body, err := serveRead(r, merged, q, render); !errors.Is(err, model.ErrUnsupported) {
			return body, err
		}
	}
	return serveRead(r, plain, q, render)
}

func listGatewayServices(r *request) (any, error) {
	name, selected, err := subjectAndSelection[model.GatewayService](r, "gateway name")
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.GatewayServices, name, func(served []model.GatewayService) (any, error) {
		return selected.filter.Keep(list(slices.Clone(served)))
	})
}

type peeredServiceName struct {
	ServiceName model.CompoundName
	Peer        string
}

func assignVirtualIPs(r *request) (any, error) {
	var body model.ManualVirtualIPs
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	result, err := call(r, op.AssignVirtualIPs, body)
	return struct {
		Found          bool
		UnassignedFrom []peeredServiceName
	}{result.Found, convert(result.UnassignedFrom, func(name string) peeredServiceName {
		return peeredServiceName{ServiceName: model.CompoundName{Name: name}}
	})}, err
}
