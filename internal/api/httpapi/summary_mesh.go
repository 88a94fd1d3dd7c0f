package httpapi

import (
	"strings"

	"muster/internal/mesh/explain"
	"muster/internal/op"
)

// These are Muster's own routes, for the web UI's pages about the mesh.
var _ = register(
	route{"GET /v1/summary/topology/", byServers, describeTopology},
	route{"GET /v1/summary/gateways", byServers, summarizeGateways},
	route{"GET /v1/summary/entries", byServers, summarizeEntries},
)

func init() { op.SelectInstances = SelectInstances }

func describeTopology(r *request) (any, error) {
	name, err := r.subject("service name")
	if err != nil {
		return nil, err
	}
	datacenter := strings.ToLower(r.datacenter())
	q := op.TopologyRequest{Service: name, Datacenter: datacenter, LocalDefault: r.api.localDefault(datacenter), Anonymous: r.token() == ""}
	return serveRead(r, op.ServiceTopology, q, func(t explain.Topology) (any, error) {
		t.Callers, t.Callees = list(t.Callers), list(t.Callees)
		return t, nil
	})
}

func summarizeGateways(r *request) (any, error) {
	return serveRead(r, op.SummarizeGateways, op.None{}, asList)
}

func summarizeEntries(r *request) (any, error) {
	return serveRead(r, op.SummarizeEntries, op.None{}, asList)
}
