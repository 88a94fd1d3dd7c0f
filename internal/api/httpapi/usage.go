package httpapi

import (
	"maps"
	"slices"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(route{"GET /v1/operator/usage", byServers, getUsage})

type serviceUsage struct {
	Nodes                    int
	Services                 int
	ServiceInstances         int
	ConnectServiceInstances  map[string]int
	BillableServiceInstances int
}

func getUsage(r *request) (any, error) {
	result, err := fetch(r, op.Usage, op.None{})
	if err != nil {
		return nil, err
	}
	usage := map[string]serviceUsage{r.datacenter(): wireUsage(result.Value)}
	if r.flag("global") {
		datacenters, err := ask(r, op.ListDatacenters, op.None{})
		if err != nil {
			return nil, err
		}
		for _, dc := range slices.DeleteFunc(datacenters, func(dc string) bool { return dc == r.datacenter() }) {
			theirs, _, err := rpc.Call(r.Context(), r.api.Router, op.Usage, rpc.Options{Datacenter: dc, Token: r.token()}, op.None{})
			if err != nil {
				return nil, err
			}
			usage[dc] = wireUsage(theirs)
		}
	}
	return struct{ Usage map[string]serviceUsage }{usage}, nil
}

func wireUsage(usage model.Usage) serviceUsage {
	mesh := map[string]int{
		"api-gateway": 0, "connect-native": 0, "connect-proxy": 0, "ingress-gateway": 0, "mesh-gateway": 0, "terminating-gateway": 0,
	}
	maps.Copy(mesh, usage.Mesh)
	return serviceUsage{usage.Nodes, usage.Services, usage.Instances, mesh, usage.Billable}
}
