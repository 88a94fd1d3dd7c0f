package local

import (
	"muster/internal/acl"
	"muster/internal/model"
)

// Reload replaces the configured services and checks, or changes nothing and
// returns an error. What is unchanged keeps its status and its running probe.
// Where an ID is both configured and registered through the API, the file wins.
func (r *Registry) Reload(config Config) error {
	defer r.saveStartingBeats()
	return r.load(config)
}

func (r *Registry) load(config Config) error {
	files, err := config.read(r.opts)
	if err != nil {
		return err
	}
	err = r.commit(acl.Unrestricted, func(e *edit) error {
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
		goes := m.fromConfig || orphaned(m.Definition)
		switch filed := e.checks[id]; {
		case goes && filed == nil:
			e.checks[id] = nil
		case !goes && filed != nil && filed.Definition.ServiceID != m.Definition.ServiceID:
			// The file takes the ID, but the other service must not lose its check.
			moved := m.checkEntry
			moved.Definition.ID = freeID(id, func(id string) bool { return e.checks[id] != nil || r.checks[id] != nil })
			moved.Definition.Status = ""
			e.checks[moved.Definition.ID] = &moved
			files.clashes = append(files.clashes, idClash{moved.Definition, filed.Definition})
		}
	}
}

func (r *Registry) restore(config Config) error {
	stored, err := r.store.read()
	if err != nil {
		return err
	}
	heartbeats, err := r.store.readBeats()
	if err != nil {
		return err
	}
	tags, err := r.store.readTags()
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.discardOutput = config.DiscardOutput
	r.apply(stored)
	for _, m := range r.checks {
		// The status that a check was registered with spoke for that moment only.
		if !m.hasResult {
			m.status, m.lastBeat.Status = model.Critical, model.Critical
			r.scheduleReaping(m)
		}
	}
	r.mu.Unlock()
	if err := r.load(config); err != nil {
		return err
	}

	r.mu.Lock()
	r.restoreTags(tags)
	leftovers := beats{}
	for id, last := range heartbeats {
		if m := r.checks[id]; m != nil && m.kind == model.CheckTTL {
			r.receiveBeat(m, *last)
		} else {
			leftovers[id] = nil
		}
	}
	for _, m := range r.checks {
		m.inherits = m.probes() && !m.hasResult
	}
	// None of this is news: the first sync finds what the catalog lacks.
	clear(r.sync.dirty)
	r.mu.Unlock()
	r.saveBeats(leftovers)
	r.saveStartingBeats()
	r.saveTags()
	return nil
}
