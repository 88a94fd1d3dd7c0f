package local

import (
	"cmp"
	"context"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// The methods here serve the API. Each fails with model.ErrDenied if the caller
// lacks write access, and otherwise gives the catalog a moment to catch up.

func (r *Registry) request(ctx context.Context, caller Caller, plan func(*edit) error) error {
	if err := r.commit(caller.Rights, plan); err != nil {
		return err
	}
	r.awaitSync(ctx)
	return nil
}

// RegisterService adds or replaces a service with its checks and sidecar. Their other
// checks stay, unless replaceChecks is set.
func (r *Registry) RegisterService(ctx context.Context, caller Caller, def model.ServiceDefinition, replaceChecks bool) error {
	if err := cmp.Or(def.Validate(), entry.CheckDefinition(def)); err != nil {
		return err
	}
	def.Token = cmp.Or(caller.Token, def.Token)
	def = def.Normalized()
	return r.request(ctx, caller, func(e *edit) error {
		e.renews = true
		r.planService(e, def, replaceChecks)
		return r.planSidecar(e, caller, def, replaceChecks)
	})
}

// planService adds a normalized definition to an edit.
func (r *Registry) planService(e *edit, def model.ServiceDefinition, replaceChecks bool) {
	e.services[def.ID] = &serviceEntry{Service: def.Service, Token: def.Token, Sidecar: r.staysSidecar(&def.Service)}
	if r.services[def.ID] == nil {
		for _, check := range r.standalone[def.ID] {
			e.checks[check.Definition.ID] = check
		}
	}
	for _, check := range def.Checks {
		e.checks[check.ID] = &checkEntry{Definition: check}
	}
	if replaceChecks {
		r.dropChecksOf(e, def.ID)
		// A deploy must not undo an operator's decision.
		delete(e.checks, model.ServiceMaintenancePrefix+def.ID)
	}
}

// DeregisterService removes a service with its checks and sidecar, or fails with model.ErrNotFound.
func (r *Registry) DeregisterService(ctx context.Context, caller Caller, id string) error {
	return r.request(ctx, caller, func(e *edit) error {
		if r.services[id] == nil {
			return unknownService(id)
		}
		e.services[id] = nil
		return nil
	})
}

// RegisterCheck adds or replaces a check.
func (r *Registry) RegisterCheck(ctx context.Context, caller Caller, def model.CheckDefinition) error {
	if err := def.Validate(); err != nil {
		return err
	}
	def.Token = cmp.Or(caller.Token, def.Token)
	def = def.Normalized()
	return r.request(ctx, caller, func(e *edit) error {
		e.renews = true
		e.checks[def.ID] = &checkEntry{Definition: def}
		return nil
	})
}

// DeregisterCheck removes a check, or fails with model.ErrNotFound.
func (r *Registry) DeregisterCheck(ctx context.Context, caller Caller, id string) error {
	return r.request(ctx, caller, func(e *edit) error {
		if r.checks[id] == nil {
			return unknownCheck(id)
		}
		e.checks[id] = nil
		return nil
	})
}

// SetMaintenance takes a service, or the whole node if serviceID is empty, out of
// service or puts it back. It fails with model.ErrNotFound for an unknown service.
func (r *Registry) SetMaintenance(ctx context.Context, caller Caller, serviceID string, enable bool, reason string) error {
	plain := model.MaintenanceCheck(serviceID, "")
	id, name := plain.ID, plain.Name
	return r.request(ctx, caller, func(e *edit) error {
		if serviceID != "" && r.services[serviceID] == nil {
			return unknownService(serviceID)
		}
		e.checks[id] = nil
		if enable {
			notes := plain.Notes
			if m := r.checks[id]; m != nil {
				notes = m.Definition.Notes
			}
			e.checks[id] = &checkEntry{Definition: model.CheckDefinition{
				ID: id, Name: name, Notes: cmp.Or(reason, notes), ServiceID: serviceID, Token: caller.Token,
			}}
		}
		return r.requireWrite(caller.Rights, serviceID)
	})
}

// Clients match the start of these two, and register again when they see it.

func unknownService(id string) error {
	return model.ErrNotFound.Errorf("Unknown service ID %q. Ensure that the service ID is passed, not the service name.", id)
}

func unknownCheck(id string) error {
	return model.ErrNotFound.Errorf("Unknown check ID %q. Ensure that the check ID is passed, not the check name.", id)
}
