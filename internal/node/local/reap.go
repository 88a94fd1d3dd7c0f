package local

import (
	"time"

	"muster/internal/acl"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

// minReapAfter is Consul's floor under DeregisterCriticalServiceAfter. Files that
// ask for less rely on it to let a service start.
const minReapAfter = time.Minute

// reapAt returns when the check's service is to be removed, if it is.
func (m *monitor) reapAt() (time.Time, bool) {
	after := m.Definition.DeregisterCriticalServiceAfter
	return m.criticalSince.Add(max(after, minReapAfter)), after > 0 && m.Definition.ServiceID != "" && m.status == model.Critical
}

func (r *Registry) scheduleReaping(m *monitor) {
	m.reaper.cancel()
	if at, reapable := m.reapAt(); reapable {
		m.reaper.set(&r.mu, time.Until(at), func() { r.tasks.Go(func() { r.reap(m) }) })
	}
}

func (r *Registry) reap(m *monitor) {
	for {
		err := r.commit(acl.Unrestricted, func(e *edit) error {
			def := m.Definition
			// The check may have recovered or been replaced since the timer fired.
			if at, reapable := m.reapAt(); reapable && !time.Now().Before(at) && r.checks[def.ID] == m {
				r.opts.Logger.Warn("deregistering a service that stayed critical", "service", def.ServiceID, "check", def.ID)
				e.services[def.ServiceID] = nil
			}
			return nil
		})
		if err == nil || r.ctx.Err() != nil {
			return
		}
		r.opts.Logger.Error("cannot deregister a critical service", "error", err)
		pace.Sleep(r.ctx, minReapAfter)
	}
}
