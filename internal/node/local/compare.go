package local

import (
	"maps"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/rpc"
)

// watchPause separates two reads of a watched node, which bounds what a busy node
// costs the servers.
const watchPause = 500 * time.Millisecond

// driftGrace is how long a change that someone made through the catalog API is left in
// place. Callers written for Consul, which repairs slowly, read such a change back or
// build on it.
const driftGrace = 2 * time.Second

// watchForDrift notices when anyone else changes this node's services or checks.
// What it sees may predate the agent's own writes, so it only prompts a fresh read.
func (r *Registry) watchForDrift() {
	var have rpc.Version
	for pace.Sleep(r.ctx, watchPause) {
		detail, next, err := r.opts.Catalog.Watch(r.ctx, r.opts.AgentToken, "", have)
		have = next
		if err != nil {
			pace.Sleep(r.ctx, lastRetry)
			continue
		}
		r.noteDrains(detail)
		if detail.Node == nil || !r.hasDrifted(detail) {
			continue
		}
		if !pace.Sleep(r.ctx, driftGrace) {
			return
		}
		r.Resync()
	}
}

func (r *Registry) hasDrifted(catalog model.NodeDetail) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for k := range r.differences(catalog) {
		if _, refused := r.sync.refused[k]; !refused && !r.sync.dirty[k] {
			return true
		}
	}
	return false
}

// reconcile marks as dirty exactly what differs from the catalog. First it takes over
// the two things that the catalog decides: overridden tags, and the status of checks
// that have had no result since the agent started.
func (r *Registry) reconcile(catalog model.NodeDetail) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return
	}
	r.adoptTags(catalog.Services)
	for _, theirs := range catalog.Checks {
		if m := r.checks[theirs.ID]; m != nil && m.inherits && m.kind == theirs.Type && m.Definition.ServiceID == theirs.ServiceID {
			r.inherit(m, theirs)
		}
	}
	r.refreshAliases()
	r.sync.dirty = r.differences(catalog)
	// ACLs may hide a record from the read, so one that this agent wrote and no longer
	// has is removed even if the read did not show it.
	for k := range r.sync.writtenWith {
		if !r.holds(k) {
			r.sync.dirty[k] = true
		}
	}
	maps.DeleteFunc(r.sync.refused, func(k key, _ Refusal) bool { return !r.sync.dirty[k] })
}

func (r *Registry) holds(k key) bool {
	if k == serviceKey(k.id) {
		return r.services[k.id] != nil
	}
	return r.checks[k.id] != nil
}

func (r *Registry) differences(catalog model.NodeDetail) map[key]bool {
	differ := make(map[key]bool, len(r.services)+len(r.checks))
	for id := range r.services {
		differ[serviceKey(id)] = true
	}
	for id := range r.checks {
		differ[checkKey(id)] = true
	}
	// The leader keeps the servers' own service and the gossip check.
	for _, theirs := range catalog.Services {
		s := r.services[theirs.ID]
		differ[serviceKey(theirs.ID)] = theirs.ID != model.ServerServiceName && (s == nil || !s.record.WithoutVirtualIP().Equal(theirs.WithoutVirtualIP()))
	}
	for _, theirs := range catalog.Checks {
		m := r.checks[theirs.ID]
		if theirs.Type == model.CheckDrain {
			// The servers keep this agent's own maintenance behind it, where the agent cannot compare it.
			differ[checkKey(theirs.ID)] = m != nil
			continue
		}
		differ[checkKey(theirs.ID)] = theirs.ID != model.SerfCheckID && (m == nil || !m.record(m.published).Equal(theirs))
	}
	maps.DeleteFunc(differ, func(_ key, differs bool) bool { return !differs })
	return differ
}
