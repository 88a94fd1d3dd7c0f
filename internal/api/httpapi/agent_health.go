package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/node/local"
)

// These routes put a service's health in the status code, for load balancers.
var _ = register(
	route{"GET /v1/agent/health/service/id/", byHandler, getLocalHealthByID},
	route{"GET /v1/agent/health/service/name/", byHandler, getLocalHealthByName},
)

type localHealth struct {
	AggregatedStatus string
	Service          *localService
	Checks           []healthCheck
}

func getLocalHealthByID(r *request) (any, error) {
	id, err := r.subject("service ID")
	if err != nil {
		return nil, err
	}
	instance, ok := r.api.Local.Instance(id)
	if !ok {
		body := localHealth{AggregatedStatus: string(model.Critical)}
		return r.healthResponse(http.StatusNotFound, "ServiceId "+id+" not found", body), nil
	}
	if err := r.rights.Require(acl.Service, instance.Service.Name, acl.Read); err != nil {
		return nil, err
	}
	code, status := aggregate(instance.Checks)
	return r.healthResponse(code, status, r.localHealth(instance)), nil
}

func getLocalHealthByName(r *request) (any, error) {
	name, err := r.subject("service name")
	if err != nil {
		return nil, err
	}
	if err := r.rights.Require(acl.Service, name, acl.Read); err != nil {
		return nil, err
	}
	body := []localHealth{}
	var checks []local.Check
	for _, instance := range r.api.Local.Instances(name) {
		// Names match in any case, and rules do not.
		if r.showsLocal(instance.Service) {
			body = append(body, r.localHealth(instance))
			checks = append(checks, instance.Checks...)
		}
	}
	if len(body) == 0 {
		return r.healthResponse(http.StatusNotFound, "ServiceName "+name+" Not Found", body), nil
	}
	code, status := aggregate(checks)
	return r.healthResponse(code, status, body), nil
}

// localHealth counts the node's checks in the status even if the caller may not see them.
func (r *request) localHealth(instance local.Instance) localHealth {
	health := localHealth{Service: new(r.localService(instance.Service)), Checks: []healthCheck{}}
	_, health.AggregatedStatus = aggregate(instance.Checks)
	for _, check := range instance.Checks {
		if r.showsLocal(check.Service) {
			health.Checks = append(health.Checks, r.localCheck(check))
		}
	}
	return health
}

func aggregate(checks []local.Check) (code int, status string) {
	has := func(status model.Status) bool {
		return slices.ContainsFunc(checks, func(c local.Check) bool { return c.Status == status })
	}
	switch {
	case slices.ContainsFunc(checks, func(c local.Check) bool { return model.IsMaintenance(c.ID) }):
		return http.StatusServiceUnavailable, "maintenance"
	case has(model.Critical):
		return http.StatusServiceUnavailable, string(model.Critical)
	case has(model.Warning):
		return http.StatusTooManyRequests, string(model.Warning)
	}
	return http.StatusOK, string(model.Passing)
}

// healthResponse answers with the body, or with just the reason if the caller wants text.
func (r *request) healthResponse(code int, reason string, body any) any {
	r.status = code
	r.w.Header().Set("X-Consul-Reason", reason)
	format := r.query.Get("format")
	if strings.EqualFold(format, "text") || format == "" && strings.HasPrefix(r.Header.Get("Accept"), "text/plain") {
		return raw{textType, []byte(reason)}
	}
	return body
}
