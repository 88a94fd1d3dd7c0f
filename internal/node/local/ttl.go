package local

import (
	"context"
	"time"

	"muster/internal/model"
	"muster/internal/node/check"
)

// A beat is what an application last said of its TTL check.
type beat struct {
	CheckID string
	Status  model.Status
	Output  string
	At      time.Time
}

// beats are heartbeats to save, by check ID. A nil one is to be forgotten.
type beats map[string]*beat

// UpdateTTL sets a TTL check's status and restarts its clock. It fails with
// model.ErrNotFound for an unknown check, and model.ErrInvalid for one of another type.
func (r *Registry) UpdateTTL(ctx context.Context, caller Caller, id string, status model.Status, output string) error {
	if err := status.Validate(); err != nil {
		return err
	}
	r.editing.Lock()
	r.mu.Lock()
	b := beat{CheckID: id, Status: status, At: time.Now()}
	flipped := false
	m, err := r.ttlCheck(caller, id)
	if err == nil {
		b.Output = r.keptOutput(m, output)
		flipped = r.receiveBeat(m, b)
	}
	r.mu.Unlock()
	if err == nil {
		r.saveBeats(beats{id: &b})
	}
	r.editing.Unlock()
	if flipped {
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

// receiveBeat reports whether the check's status changed. A beat from before a
// restart may have run out already.
func (r *Registry) receiveBeat(m *monitor, b beat) bool {
	m.lastBeat = b
	if time.Since(b.At) >= m.Definition.TTL {
		m.expiry.cancel()
		return r.setResult(m, check.Expired(b.Output))
	}
	r.scheduleExpiry(m)
	return r.setResult(m, check.Result{Status: b.Status, Output: b.Output})
}

func (r *Registry) scheduleExpiry(m *monitor) {
	// A clock that was set back must not stretch the TTL.
	left := min(time.Until(m.lastBeat.At.Add(m.Definition.TTL)), m.Definition.TTL)
	m.expiry.set(&r.mu, left, func() { r.setResult(m, check.Expired(m.lastBeat.Output)) })
}

// renew gives a service that has just registered again its full time to become
// healthy. Only a registration that states the check's present status counts as a
// heartbeat: another program may go on registering a service that is dead.
func (r *Registry) renew(m *monitor, changed beats) {
	m.criticalSince = time.Now()
	r.scheduleReaping(m)
	if m.kind == model.CheckTTL && m.status != model.Critical && m.Definition.Status == m.status {
		m.lastBeat.At = time.Now()
		r.scheduleExpiry(m)
		changed[m.Definition.ID] = new(m.lastBeat)
	}
}

// saveStartingBeats keeps the status that a file gives a TTL check as its first
// heartbeat, so that it counts for one TTL and not for one after every start.
func (r *Registry) saveStartingBeats() {
	r.editing.Lock()
	defer r.editing.Unlock()
	starting := beats{}
	r.mu.Lock()
	for id, m := range r.checks {
		if m.kind == model.CheckTTL && m.fromConfig && !m.hasResult && m.status != model.Critical {
			starting[id] = new(m.lastBeat)
		}
	}
	r.mu.Unlock()
	r.saveBeats(starting)
}

// saveBeats only logs a failure, since a full disk is no reason to fail a healthy service.
func (r *Registry) saveBeats(changed beats) {
	for id, b := range changed {
		if err := r.store.writeBeat(id, b); err != nil {
			r.opts.Logger.Warn("a TTL check's status will not survive a restart", "check", id, "error", err)
		}
	}
}
