package httpapi

import (
	"cmp"

	"muster/internal/model"
	"muster/internal/op"
)

// These are Muster's own routes. They give a page of the web UI what it shows in
// one small reply, where Consul's would send every check of every instance.
var _ = register(
	route{"GET /v1/summary/services", byServers, summarizeServices},
	route{"GET /v1/summary/service/", byServers, summarizeInstances},
	route{"GET /v1/summary/nodes", byServers, summarizeNodes},
	route{"GET /v1/summary/node/", byServers, describeNode},
	route{"GET /v1/summary/outage/", byServers, describeOutage},
	route{"GET /v1/summary/locks", byServers, listLocks},
)

func summarizeServices(r *request) (any, error) {
	return serveRead(r, op.SummarizeServices, op.None{}, asList)
}

func summarizeNodes(r *request) (any, error) {
	return serveRead(r, op.SummarizeNodes, op.None{}, asList)
}

func listLocks(r *request) (any, error) { return serveRead(r, op.ListLocks, op.None{}, asList) }

type instanceSummary struct {
	ID       string
	Node     string
	NodeID   string `json:",omitempty"`
	Address  string
	Port     int
	Tags     []string `json:",omitempty"`
	Status   model.Status
	Problems []string `json:",omitempty"` // the names of the checks that do not pass
}

func summarizeInstances(r *request) (any, error) {
	name, err := r.subject("service name")
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.ServiceHealth, name, func(instances []model.Instance) (any, error) {
		return asList(convert(instances, summarizeInstance))
	})
}

func summarizeInstance(i model.Instance) instanceSummary {
	summary := instanceSummary{
		ID: i.Service.ID, Node: i.Node.Name, NodeID: i.Node.ID, Address: cmp.Or(i.Service.Address, i.Node.Address),
		Port: i.Service.DefaultPort(), Tags: i.Service.Tags, Status: i.Status(),
	}
	for _, check := range i.Checks {
		if check.Status != model.Passing {
			summary.Problems = append(summary.Problems, cmp.Or(check.Name, check.ID))
		}
	}
	return summary
}

func describeNode(r *request) (any, error) {
	name, err := r.subject("node name")
	if err != nil {
		return nil, err
	}
	ref := op.NodeRef{Name: name}
	if id := r.nodeID(name); id != "" {
		ref = op.NodeRef{ID: id}
	}
	return serveRead(r, op.NodeDetail, ref, func(detail model.NodeDetail) (any, error) {
		if detail.Node == nil {
			return nil, nil
		}
		return struct {
			Node     catalogNode
			Services []agentService
			Checks   []healthCheck
		}{
			wireNode(r.datacenter(), detail.Node),
			list(convert(detail.Services, wireService)),
			list(convert(detail.Checks, func(c *model.Check) healthCheck { return wireCheck(detail.Node.Name, nil, c) })),
		}, nil
	})
}

func describeOutage(r *request) (any, error) {
	name, err := r.subject("node name")
	if err != nil {
		return nil, err
	}
	if id := r.nodeID(name); id != "" {
		found, err := lookUp(r, op.NodeDetail, op.NodeRef{ID: id})
		if err != nil || found.Value.Node == nil {
			return nil, err
		}
		name = found.Value.Node.Name
	}
	return call(r, op.NodeOutage, name)
}
