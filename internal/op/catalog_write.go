package op

import (
	"cmp"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/state"
)

// Callers fill in defaults, so that what is authorised here is what gets stored.

// Register writes a node to the catalog, with a service and checks.
var Register = write(Write[state.Registration, None]{
	Name: "Catalog.Register",
	Allow: func(rights *acl.Rights, s *state.Snapshot, r state.Registration) error {
		if s.ChangesNode(r) {
			if err := allowNodePut(rights, s, &r.Node); err != nil {
				return err
			}
		}
		return newNodeGuard(rights, s, r.Node).putAll(r.Services(), r.Checks)
	},
	Prepare: func(s *state.Snapshot, r state.Registration) (state.Registration, error) {
		if err := cmp.Or(validateNode(&r.Node), validateRecords(r.Services(), r.Checks)); err != nil {
			return r, err
		}
		return r, vetRegistration(s, r)
	},
	Command: state.Register,
	Timer:   []string{"catalog", "register"},
})

// Deregister removes a service, a check or a node from the catalog.
var Deregister = write(Write[state.Deregistration, None]{
	Name: "Catalog.Deregister",
	Allow: func(rights *acl.Rights, s *state.Snapshot, d state.Deregistration) error {
		switch guard := newNodeGuard(rights, s, model.Node{Name: d.Node}); {
		case d.ServiceID != "":
			return guard.deleteService(d.ServiceID)
		case d.CheckID != "":
			return guard.deleteCheck(d.CheckID)
		default:
			return guard.writeNode()
		}
	},
	Prepare: func(_ *state.Snapshot, d state.Deregistration) (state.Deregistration, error) {
		return d, model.ValidateNodeName(d.Node)
	},
	Command: state.Deregister,
	Timer:   []string{"catalog", "deregister"},
})

// SyncNode writes an agent's changes to the services and checks of its own node.
var SyncNode = write(Write[state.NodeSync, None]{
	Name: "Catalog.SyncNode",
	Allow: func(rights *acl.Rights, s *state.Snapshot, sync state.NodeSync) error {
		node := s.Node(sync.Boot.NodeID)
		if node == nil {
			return model.ErrNotFound.Errorf("node %s is not in the catalog", sync.Boot.NodeID)
		}
		guard := newNodeGuard(rights, s, *node)
		err := guard.putAll(sync.Services, slices.DeleteFunc(slices.Clone(sync.Checks), guard.mayReport))
		for _, id := range sync.RemoveServices {
			// What is gone already needs no permission: a retry must not be refused.
			if s.Service(node.ID, id) != nil {
				err = cmp.Or(err, guard.deleteService(id))
			}
		}
		for _, id := range sync.RemoveChecks {
			if s.Check(node.ID, id) != nil {
				err = cmp.Or(err, guard.deleteCheck(id))
			}
		}
		return err
	},
	Prepare: func(s *state.Snapshot, sync state.NodeSync) (state.NodeSync, error) {
		if err := validateRecords(sync.Services, sync.Checks); err != nil {
			return sync, err
		}
		return sync, vetSync(s, sync)
	},
	Command: state.SyncNode,
	Timer:   []string{"catalog", "register"},
})

func validateNode(node *model.Node) error {
	if node.ID != strings.ToLower(node.ID) {
		return model.ErrInvalid.Errorf("Bad node ID: %q must be in lower case", node.ID)
	}
	return node.Validate()
}

func validateService(service *model.Service) error {
	return cmp.Or(service.ValidateRecord(), entry.CheckRegistration(service))
}

func validateRecords(services []*model.Service, checks []*model.Check) error {
	if slices.Contains(services, nil) || slices.Contains(checks, nil) {
		return errNullRecord
	}
	for _, service := range services {
		if err := validateService(service); err != nil {
			return err
		}
	}
	for _, check := range checks {
		if err := check.Validate(); err != nil {
			return err
		}
	}
	return nil
}

var errNullRecord = model.ErrInvalid.Errorf("a service or check is null")
