package local

import (
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
)

// Reload replaces the configured services and checks, or changes nothing and
// returns an error. What is unchanged keeps its status and its running probe.
// Where an ID is both configured and registered through the API, the file wins.
func (r *Registry) Reload(config Config) error {
	defer r.saveInitialHeartbeats()
	return r.load(config)
}

func (r *Registry) load(config Config) error {
	r.editing.Lock() // no port may be given out between reading and committing
	defer r.editing.Unlock()
	files, err := config.read(r.opts, r.sidecarPorts())
	if err != nil {
		return err
	}
	err = r.commitWhileEditing(acl.Unrestricted, func(e *edit) error {
		r.replaceConfigured(files)
		*e = *files.edit
		return nil
	})
	if err != nil {
		return err
	}
	for _, warning := range files.warnings {
		r.opts.Logger.Warn(warning)
	}
	for _, fault := range files.faults {
		r.opts.Logger.Error(fault.Error())
	}
	for _, clash := range files.clashes {
		r.opts.Logger.Warn(clash.warning())
	}
	r.mu.Lock()
	r.discardOutput = config.DiscardOutput
	r.mu.Unlock()
	r.Resync()
	return nil
}

// replaceConfigured fits the files' edit to what is registered already.
func (r *Registry) replaceConfigured(files *configured) {
	e := files.edit
	for id, s := range r.services {
		if s.fromConfig && e.services[id] == nil {
			e.services[id] = nil
		}
	}
	for id, s := range r.services {
		// Its service may have left the files while the agent was down.
		if parent := strings.TrimSuffix(id, model.SidecarSuffix); s.Sidecar && r.serviceAfter(e, parent) == nil {
			r.dropSidecarOf(e, parent)
		}
	}
	orphaned := func(def model.CheckDefinition) bool {
		return def.ServiceID != "" && r.serviceAfter(e, def.ServiceID) == nil
	}
	for id, entry := range e.checks {
		if orphaned(entry.Definition) {
			files.warnings = append(files.warnings, awaitsService(entry.Definition))
			delete(e.checks, id)
		}
	}
	for id, m := range r.checks {
		// A stored check's service may have left the files while the agent was down.
		removed := m.fromConfig || orphaned(m.Definition)
		switch inFile := e.checks[id]; {
		case removed && inFile == nil:
			e.checks[id] = nil
		case !removed && inFile != nil && inFile.Definition.ServiceID != m.Definition.ServiceID:
			// The file takes the ID, but the other service must not lose its check.
			moved := m.checkEntry
			moved.Definition.ID = freeID(id, func(id string) bool { return e.checks[id] != nil || r.checks[id] != nil })
			moved.Definition.Status = ""
			e.checks[moved.Definition.ID] = &moved
			files.clashes = append(files.clashes, idClash{moved.Definition, inFile.Definition})
		}
	}
}

// restore loads what earlier runs stored, then the configuration, then the saved tags
// and heartbeats.
func (r *Registry) restore(config Config) error {
	stored, err := r.store.read()
	if err != nil {
		return err
	}
	heartbeats, err := r.store.readHeartbeats()
	if err != nil {
		return err
	}
	tags, err := r.store.readTags()
	if err != nil {
		return err
	}
	if r.ports, err = r.store.readPorts(); err != nil {
		return err
	}
	r.mu.Lock()
	r.discardOutput = config.DiscardOutput
	r.apply(stored)
	for _, m := range r.checks {
		// A check's initial status applied when it was registered, not at each start.
		if !m.hasResult {
			m.status, m.lastHeartbeat.Status = model.Critical, model.Critical
			r.scheduleReaping(m)
		}
	}
	r.mu.Unlock()
	if err := r.load(config); err != nil {
		return err
	}

	r.mu.Lock()
	r.restoreTags(tags)
	r.forgetUnusedPorts()
	leftovers := heartbeatsByCheck{}
	for id, last := range heartbeats {
		if m := r.checks[id]; m != nil && m.kind == model.CheckTTL {
			r.receiveHeartbeat(m, *last)
		} else {
			leftovers[id] = nil
		}
	}
	for _, m := range r.checks {
		m.inherits = m.probes() && !m.hasResult
	}
	// Loading marked everything as dirty. The first sync compares with the catalog, and
	// finds what really differs.
	clear(r.sync.dirty)
	r.mu.Unlock()
	r.saveHeartbeats(leftovers)
	r.saveInitialHeartbeats()
	r.editing.Lock()
	defer r.editing.Unlock()
	r.saveTags()
	r.savePorts()
	return nil
}
