package local

import (
	"context"
	"time"

	"muster/internal/model"
	"muster/internal/node/check"
)

// A heartbeat is what an application last said of its TTL check. Its field names are
// the stored format.
type heartbeat struct {
	CheckID string
	Status  model.Status
	Output  string
	At      time.Time
}

// heartbeatsByCheck is keyed by check ID. When it is saved, a nil heartbeat deletes the
// stored one.
type heartbeatsByCheck map[string]*heartbeat

// UpdateTTL sets a TTL check's status and restarts its clock. It fails with
// model.ErrNotFound for an unknown check, and model.ErrInvalid for one of another type.
func (r *Registry) UpdateTTL(ctx context.Context, caller Caller, id string, status model.Status, output string) error {
	if err := status.Validate(); err != nil {
		return err
	}
	r.editing.Lock()
	r.mu.Lock()
	b := heartbeat{CheckID: id, Status: status, At: time.Now()}
	statusChanged := false
	m, err := r.ttlCheck(caller, id)
	if err == nil {
		b.Output = r.keptOutput(m, output)
		statusChanged = r.receiveHeartbeat(m, b)
	}
	r.mu.Unlock()
	if err == nil {
		r.saveHeartbeats(heartbeatsByCheck{id: &b})
	}
	r.editing.Unlock()
	if statusChanged {
		r.awaitSync(ctx)
	}
	return err
}

func (r *Registry) ttlCheck(caller Caller, id string) (*monitor, error) {
	m := r.checks[id]
	switch {
	case r.ctx.Err() != nil:
		return nil, errStopped
	case m == nil:
		return nil, unknownCheck(id)
	}
	if err := r.requireWrite(caller.Rights, m.Definition.ServiceID); err != nil {
		return nil, err
	}
	if m.kind != model.CheckTTL {
		return nil, model.ErrInvalid.Errorf("CheckID %q does not have associated TTL", id)
	}
	return m, nil
}

// receiveHeartbeat applies a heartbeat, and reports whether the check's status changed.
// One from before a restart may have expired already.
func (r *Registry) receiveHeartbeat(m *monitor, b heartbeat) bool {
	m.lastHeartbeat = b
	if time.Since(b.At) >= m.Definition.TTL {
		m.expiry.cancel()
		return r.setResult(m, check.Expired(b.Output))
	}
	r.scheduleExpiry(m)
	return r.setResult(m, check.Result{Status: b.Status, Output: b.Output})
}

func (r *Registry) scheduleExpiry(m *monitor) {
	// A clock that was set back must not stretch the TTL.
	left := min(time.Until(m.lastHeartbeat.At.Add(m.Definition.TTL)), m.Definition.TTL)
	m.expiry.set(&r.mu, left, func() { r.setResult(m, check.Expired(m.lastHeartbeat.Output)) })
}

// renew gives a service that has just registered again its full time to become
// healthy. Only a registration that states the check's present status counts as a
// heartbeat: another program may go on registering a service that is dead.
func (r *Registry) renew(m *monitor, changed heartbeatsByCheck) {
	m.criticalSince = time.Now()
	r.scheduleReaping(m)
	if m.kind == model.CheckTTL && m.status != model.Critical && m.Definition.Status == m.status {
		m.lastHeartbeat.At = time.Now()
		r.scheduleExpiry(m)
		changed[m.Definition.ID] = new(m.lastHeartbeat)
	}
}

// saveInitialHeartbeats keeps the status that a file gives a TTL check as its first
// heartbeat, so that it counts for one TTL and not for one after every start.
func (r *Registry) saveInitialHeartbeats() {
	r.editing.Lock()
	defer r.editing.Unlock()
	starting := heartbeatsByCheck{}
	r.mu.Lock()
	for id, m := range r.checks {
		if m.kind == model.CheckTTL && m.fromConfig && !m.hasResult && m.status != model.Critical {
			starting[id] = new(m.lastHeartbeat)
		}
	}
	r.mu.Unlock()
	r.saveHeartbeats(starting)
}

// saveHeartbeats only logs a failure, since a full disk is no reason to fail a healthy service.
func (r *Registry) saveHeartbeats(changed heartbeatsByCheck) {
	for id, b := range changed {
		if err := r.store.writeHeartbeat(id, b); err != nil {
			r.opts.Logger.Warn("a TTL check's status will not survive a restart", "check", id, "error", err)
		}
	}
}
