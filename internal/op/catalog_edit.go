package op

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
	"muster/internal/state"
)

// A nodeEdit follows a series of writes to one node, to refuse those that take
// another service's check or grow a service past its limits.
type nodeEdit struct {
	state *state.Snapshot
	key   string

	services map[string]*model.Service // as the writes leave them; nil if deleted
	checks   map[string]*model.Check
	added    map[string]int  // how many checks each service gained, with "" for the node
	emptied  map[string]bool // the services whose stored checks went with them
}

// newNodeEdit follows the node that a write to this one would end up on.
func newNodeEdit(s *state.Snapshot, node model.Node) *nodeEdit {
	return &nodeEdit{
		state: s, key: cmp.Or(s.NodeByName(node.Name), s.Node(node.ID), &node).Key(),
		services: map[string]*model.Service{}, checks: map[string]*model.Check{},
		added: map[string]int{}, emptied: map[string]bool{},
	}
}

func (e *nodeEdit) service(id string) *model.Service {
	if service, written := e.services[id]; written {
		return service
	}
	return e.state.Service(e.key, id)
}

func (e *nodeEdit) check(id string) *model.Check {
	if check, written := e.checks[id]; written {
		return check
	}
	if stored := e.state.Check(e.key, id); stored != nil && !e.emptied[stored.ServiceID] {
		return stored
	}
	return nil
}

func (e *nodeEdit) deleteService(id string) {
	e.services[id], e.emptied[id], e.added[id] = nil, true, 0
	for checkID, check := range e.checks {
		if check != nil && check.ServiceID == id {
			e.checks[checkID] = nil
		}
	}
}

func (e *nodeEdit) putCheck(check *model.Check) error {
	if old := e.check(check.ID); old == nil {
		e.added[check.ServiceID]++
	} else if old.ServiceID != check.ServiceID {
		return model.CheckIDTaken(check.ID, old.ServiceID, check.ServiceID)
	}
	e.checks[check.ID] = check
	return nil
}

func (e *nodeEdit) deleteCheck(id string) {
	if old := e.check(id); old != nil {
		e.added[old.ServiceID]--
	}
	e.checks[id] = nil
}

// extents returns a service's size as it is stored, and as the writes leave it.
func (e *nodeEdit) extents(id string) (before, after model.Extent) {
	before = model.Extent{Checks: e.state.CheckCount(e.key, id)}.WithTags(e.state.Service(e.key, id))
	after = model.Extent{Checks: e.added[id]}.WithTags(e.service(id))
	if !e.emptied[id] {
		after.Checks += before.Checks
	}
	return before, after
}

func (e *nodeEdit) validateGrowth(id string) error {
	before, after := e.extents(id)
	return after.ValidateGrowth(id, before)
}

// grown returns the IDs of the services that may be larger, with "" for the node.
func (e *nodeEdit) grown() []string {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(e.services)), maps.Keys(e.added))
	slices.Sort(ids)
	return slices.Compact(ids)
}

func vetRegistration(s *state.Snapshot, r state.Registration) error {
	edit := newNodeEdit(s, r.Node)
	if r.Service != nil {
		edit.services[r.Service.ID] = r.Service
	}
	for _, check := range r.Checks {
		if err := edit.putCheck(check); err != nil {
			return err
		}
	}
	for _, id := range edit.grown() {
		if err := edit.validateGrowth(id); err != nil {
			return err
		}
	}
	return nil
}

// vetSync lets an agent move a check between services, since the node is its own.
func vetSync(s *state.Snapshot, sync state.NodeSync) error {
	edit := newNodeEdit(s, model.Node{ID: sync.Boot.NodeID})
	for _, service := range sync.Services {
		edit.services[service.ID] = service
	}
	for _, check := range sync.Checks {
		if check.ServiceID != "" && edit.service(check.ServiceID) == nil {
			return model.ErrInvalid.Errorf("Missing service registration: check %q is for service %q, which is not in the catalog",
				check.ID, check.ServiceID)
		}
		if old := edit.check(check.ID); old == nil || old.ServiceID != check.ServiceID {
			edit.added[check.ServiceID]++
		}
	}
	for _, id := range edit.grown() {
		before, after := edit.extents(id)
		// An agent adds new checks before it removes those that they replace, so it
		// needs room for two sets.
		before.Checks, after.Checks = (before.Checks+1)/2, (after.Checks+1)/2
		if err := after.ValidateGrowth(id, before); err != nil {
			return err
		}
	}
	return nil
}

// txnEdits are a transaction's nodeEdits, by node name in lower case.
type txnEdits map[string]*nodeEdit

// vet takes each well-formed operation in turn.
func (t txnEdits) vet(s *state.Snapshot, op model.TxnOp) error {
	if op.KV != nil || op.Verb.Reads() {
		return nil
	}
	if op.Node != nil {
		t.followNode(s, op)
		return nil
	}
	name := strings.ToLower(op.NodeName)
	if t[name] == nil {
		t[name] = newNodeEdit(s, model.Node{Name: op.NodeName})
	}
	switch edit := t[name]; {
	case op.Service != nil && op.Verb.Stores():
		edit.services[op.Service.ID] = op.Service
		return edit.validateGrowth(op.Service.ID)
	case op.Service != nil:
		edit.deleteService(op.Service.ID)
	case op.Verb.Stores():
		if err := edit.putCheck(op.Check); err != nil {
			return err
		}
		return edit.validateGrowth(op.Check.ServiceID)
	default:
		edit.deleteCheck(op.Check.ID)
	}
	return nil
}

// followNode points a name at the node that a rename brings to it, or at an empty
// one after a delete.
func (t txnEdits) followNode(s *state.Snapshot, op model.TxnOp) {
	name, known := strings.ToLower(op.Node.Name), s.Node(op.Node.ID)
	switch {
	case !op.Verb.Stores():
		t[name] = newNodeEdit(s, model.Node{})
	case known != nil && t[name] == nil:
		t[name] = newNodeEdit(s, *known)
	}
}
