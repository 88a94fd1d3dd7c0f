package httpapi

import (
	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/health/connect/", byServers, healthOf(op.ConnectHealth)},
	route{"GET /v1/catalog/connect/", byServers, catalogOf(op.ConnectInstances)},
	route{"PUT /v1/internal/service-virtual-ip", byServers, assignVirtualIPs},
)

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
