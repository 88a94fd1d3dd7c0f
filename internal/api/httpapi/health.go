package httpapi

import (
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

var _ = register(
	route{"GET /v1/health/service/", byServers, healthOf(op.ServiceHealth)},
	route{"GET /v1/health/node/", byServers, healthNodeChecks},
	route{"GET /v1/health/checks/", byServers, healthServiceChecks},
	route{"GET /v1/health/state/", byServers, healthChecksInState},
)

// healthOf serves a read of instances with their checks.
func healthOf(read *op.Read[string, []model.Instance]) handler {
	return func(r *request) (any, error) {
		name, selected, err := subjectAndSelection[serviceEntry](r, "service name")
		if err != nil {
			return nil, err
		}
		return serveMergedIfAsked(r, read, op.Merged[read], name, func(instances []model.Instance) (any, error) {
			show := func(instance model.Instance) serviceEntry { return r.serviceEntry(r.datacenter(), instance) }
			return selectInstances(r, selected, instances, show)
		})
	}
}

func healthNodeChecks(r *request) (any, error) {
	name, selected, err := subjectAndSelection[healthCheck](r, "node name")
	if err != nil {
		return nil, err
	}
	id := r.nodeID(name)
	if id == "" {
		return serveChecks(r, op.NodeChecks, name, selected)
	}
	return serveRead(r, op.NodeDetail, op.NodeRef{ID: id}, func(detail model.NodeDetail) (any, error) {
		services := map[string]*model.Service{}
		for _, service := range detail.Services {
			services[service.ID] = service
		}
		return selected.filter.Keep(convert(detail.Checks, func(check *model.Check) healthCheck {
			return wireCheck(detail.Node.Name, services[check.ServiceID], check)
		}))
	})
}

func healthServiceChecks(r *request) (any, error) {
	name, selected, err := subjectAndSelection[healthCheck](r, "service name")
	if err != nil {
		return nil, err
	}
	return serveChecks(r, op.ServiceChecks, op.ServiceChecksRequest{Service: name, NodeMeta: selected.nodeMeta}, selected)
}

func healthChecksInState(r *request) (any, error) {
	name, selected, err := subjectAndSelection[healthCheck](r, "check state")
	if err != nil {
		return nil, err
	}
	status := model.Status(name)
	// No check is ever "unknown", but older clients ask for that state.
	if status != state.AnyStatus && status != "unknown" && status.Validate() != nil {
		return nil, model.ErrInvalid.Errorf("Invalid check state %q: must be any, passing, warning or critical", name)
	}
	return serveChecks(r, op.ChecksWithStatus, op.StatusRequest{Status: status, NodeMeta: selected.nodeMeta}, selected)
}

func serveChecks[Q any](r *request, read *op.Read[Q, []model.CheckEntry], q Q, selected selection[healthCheck]) (any, error) {
	return serveRead(r, read, q, func(entries []model.CheckEntry) (any, error) {
		entries, err := sortNear(r, entries, func(entry model.CheckEntry) string { return entry.Node })
		if err != nil {
			return nil, err
		}
		return selected.filter.Keep(convert(entries, wireCheckEntry))
	})
}
