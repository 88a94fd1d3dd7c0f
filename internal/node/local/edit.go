package local

import (
	"fmt"

	"muster/internal/acl"
	"muster/internal/model"
)

// serviceEntry and checkEntry are registrations. Those from the API are stored.
type (
	serviceEntry struct {
		Service    model.Service
		Token      string
		Sidecar    bool `cbor:",omitzero"` // it was defined inside its service, and goes with it
		fromConfig bool
	}
	checkEntry struct {
		Definition model.CheckDefinition
		fromConfig bool
	}
)

// An edit is a set of registrations and removals that happen together or not at all.
type edit struct {
	// A nil entry removes.
	services map[string]*serviceEntry
	checks   map[string]*checkEntry
	// renews marks a registration through the API. Even one that changes nothing
	// restarts its checks' timers; see Registry.renew.
	renews bool
	// rights replace the caller's for a service and its checks, by service ID.
	rights map[string]*acl.Rights
	// standalone, unless nil, replaces the Registry's.
	standalone map[string][]*checkEntry
}

func newEdit() *edit {
	return &edit{services: map[string]*serviceEntry{}, checks: map[string]*checkEntry{}, rights: map[string]*acl.Rights{}}
}

// commit has plan fill in an edit, then checks, stores and applies it. The disk comes
// before memory, so a failed write changes nothing. Holding editing throughout keeps
// the checks valid while mu is released for the write.
func (r *Registry) commit(rights *acl.Rights, plan func(*edit) error) error {
	r.editing.Lock()
	defer r.editing.Unlock()
	return r.commitWhileEditing(rights, plan)
}

func (r *Registry) commitWhileEditing(rights *acl.Rights, plan func(*edit) error) error {
	if r.ctx.Err() != nil {
		return errStopped
	}
	e := newEdit()
	r.mu.Lock()
	err := r.prepare(e, rights, plan)
	stored := r.storedPart(e)
	r.mu.Unlock()
	if err != nil {
		return err
	}
	if err := r.store.write(stored); err != nil {
		return fmt.Errorf("save the registration: %w", err)
	}
	r.mu.Lock()
	heartbeats := r.apply(e)
	r.mu.Unlock()
	r.saveHeartbeats(heartbeats)
	r.saveTags()
	r.savePorts()
	return nil
}

var errStopped = model.ErrFailed.Errorf("the agent is shutting down")

func (r *Registry) prepare(e *edit, rights *acl.Rights, plan func(*edit) error) error {
	if err := plan(e); err != nil {
		return err
	}
	for id, entry := range e.services {
		if entry == nil {
			r.dropSidecarOf(e, id)
		}
	}
	for id, entry := range e.services {
		if entry == nil {
			r.dropChecksOf(e, id)
		}
	}
	for id, entry := range e.checks {
		if entry == nil {
			continue
		}
		if owner := entry.Definition.ServiceID; owner != "" && r.serviceAfter(e, owner) == nil {
			return model.ErrInvalid.Errorf("check %q: ServiceID %q does not exist", id, owner)
		}
	}
	if err := r.authorize(e, rights); err != nil {
		return err
	}
	if e.renews {
		return r.validateEdit(e)
	}
	return nil
}

// dropChecksOf removes a service's checks, apart from those the edit registers.
func (r *Registry) dropChecksOf(e *edit, serviceID string) {
	for id := range r.checksOf[serviceID] {
		if _, planned := e.checks[id]; !planned {
			e.checks[id] = nil
		}
	}
}

// serviceAfter returns a service as it will be once the edit is applied.
func (r *Registry) serviceAfter(e *edit, id string) *serviceEntry {
	if entry, planned := e.services[id]; planned {
		return entry
	}
	if s := r.services[id]; s != nil {
		return &s.serviceEntry
	}
	return nil
}

// storedPart returns what an edit changes on disk.
func (r *Registry) storedPart(e *edit) *edit {
	part := newEdit()
	for id, entry := range e.services {
		old := r.services[id]
		wasStored := old != nil && !old.fromConfig
		switch {
		case entry == nil || entry.fromConfig:
			if wasStored {
				part.services[id] = nil
			}
		case !wasStored || old.Token != entry.Token || old.Sidecar != entry.Sidecar || !old.Service.Equal(&entry.Service):
			part.services[id] = entry
		}
	}
	for id, entry := range e.checks {
		old := r.checks[id]
		wasStored := old != nil && !old.fromConfig
		switch {
		case entry == nil || entry.fromConfig:
			if wasStored {
				part.checks[id] = nil
			}
		case !wasStored || !old.Definition.Equal(entry.Definition):
			part.checks[id] = entry
		}
	}
	return part
}

// apply changes what is in memory, and returns the heartbeats that go with it.
func (r *Registry) apply(e *edit) heartbeatsByCheck {
	for id, entry := range e.services {
		r.setService(id, entry, e.renews)
	}
	if e.standalone != nil {
		r.standalone = e.standalone
	}
	changed := heartbeatsByCheck{}
	for id, entry := range e.checks {
		if old := r.checks[id]; old != nil && (entry == nil || !old.continuesAs(entry.Definition)) {
			if old.kind == model.CheckTTL {
				changed[id] = nil
			}
			r.removeCheck(old)
		}
		if entry == nil {
			continue
		}
		m := r.setCheck(*entry)
		if e.renews {
			r.renew(m, changed)
		}
	}
	r.refreshExposures()
	r.aliasesStale = true
	return changed
}
