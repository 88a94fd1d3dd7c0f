package httpapi

import (
	"muster/internal/model"
	"muster/internal/node/local"
)

var _ = register(
	route{"GET /v1/agent/checks", byHandler, listLocalChecks},
	route{"PUT /v1/agent/check/register", byHandler, registerLocalCheck},
	route{"PUT /v1/agent/check/deregister/", byHandler, deregisterLocalCheck},
	route{"PUT /v1/agent/check/pass/", byHandler, markTTL(model.Passing)},
	route{"PUT /v1/agent/check/warn/", byHandler, markTTL(model.Warning)},
	route{"PUT /v1/agent/check/fail/", byHandler, markTTL(model.Critical)},
	route{"PUT /v1/agent/check/update/", byHandler, updateTTL},
)

func (r *request) localCheck(check local.Check) healthCheck {
	shown := wireCheck(r.api.NodeName, check.Service, check.Check)
	shown.ExposedPort = check.ExposedPort
	return shown
}

func listLocalChecks(r *request) (any, error) {
	filter, err := filterOf[healthCheck](r)
	if err != nil {
		return nil, err
	}
	var shown []healthCheck
	for _, check := range r.api.Local.Checks() {
		if r.showsLocal(check.Service) {
			shown = append(shown, r.localCheck(check))
		}
	}
	shown, err = filter.Keep(shown)
	byID := map[string]healthCheck{}
	for _, check := range shown {
		byID[check.CheckID] = check
	}
	return byID, err
}

func registerLocalCheck(r *request) (any, error) {
	var body struct {
		model.CheckDefinition
		bodyScope
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Name == "" {
		return nil, model.ErrInvalid.Errorf("Missing check name")
	}
	return nil, r.api.Local.RegisterCheck(r.Context(), r.caller(), body.CheckDefinition)
}

func deregisterLocalCheck(r *request) (any, error) {
	id, err := r.subject("check ID")
	if err != nil {
		return nil, err
	}
	return nil, r.api.Local.DeregisterCheck(r.Context(), r.caller(), id)
}

func markTTL(status model.Status) handler {
	return func(r *request) (any, error) { return nil, r.setTTL(status, r.query.Get("note")) }
}

func updateTTL(r *request) (any, error) {
	var body struct {
		Status model.Status
		Output string
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return nil, r.setTTL(body.Status, body.Output)
}

func (r *request) setTTL(status model.Status, output string) error {
	id, err := r.subject("check ID")
	if err != nil {
		return err
	}
	return r.api.Local.UpdateTTL(r.Context(), r.caller(), id, status, output)
}
