package httpapi

import (
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

var _ = register(
	route{"GET /v1/catalog/maintenance", byServers, listDrains},
	route{"PUT /v1/catalog/maintenance/", byServers, changeDrain},
)

func listDrains(r *request) (any, error) {
	drains, err := call(r, op.ListDrains, op.None{})
	return list(drains), err
}

func changeDrain(r *request) (_ any, err error) {
	// Without this, a mistyped ?service would drain the whole node.
	if err := r.onlyParams("enable", "service", "reason", "for"); err != nil {
		return nil, err
	}
	change := state.DrainChange{ServiceID: r.query.Get("service"), Reason: r.query.Get("reason")}
	if r.flag("service") && change.ServiceID == "" {
		return nil, model.ErrInvalid.Errorf("Missing service ID: leave out ?service to drain the whole node")
	}
	if change.Node, err = r.subject("node"); err != nil {
		return nil, err
	}
	if change.Enable, err = parseSwitch("enable", r.query.Get("enable")); err != nil {
		return nil, err
	}
	if change.For, err = r.duration("for"); err == nil && r.flag("for") {
		err = model.ValidateTTL(change.For)
	}
	if err != nil {
		return nil, err
	}
	inMaintenance, err := call(r, op.ChangeDrain, change)
	return struct{ InMaintenance bool }{inMaintenance}, err
}
