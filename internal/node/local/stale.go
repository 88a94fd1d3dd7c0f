package local

import (
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/node/check"
)

// This file decides when a check's result is too old to count.

const (
	// overdueGrace is how late a probe may be, beyond its interval and its timeout.
	overdueGrace = 5 * time.Second

	// quickRestart is the longest stop after which the catalog's results still count.
	// The leader makes a failed node's checks critical before the node returns, but it
	// sees no failure if the whole cluster was down. So the agent times its own stop
	// too.
	quickRestart = 30 * time.Second
	markInterval = 5 * time.Second
)

// expectResult fails a check whose probe gives no result in time, as when its
// program cannot be killed or it keeps being replaced before it finishes.
func (r *Registry) expectResult(m *monitor) {
	due := m.probedAt.Add(check.Period(m.Definition) + overdueGrace)
	// Never move the deadline earlier. A probe that was just given a shorter interval
	// has had no time to keep to it.
	if due.Before(m.dueAt) {
		return
	}
	m.dueAt = due
	m.expiry.set(&r.mu, time.Until(due), func() {
		m.streak = check.Streak{}
		r.setResult(m, check.Result{Status: model.Critical, Output: "The probe has not finished in time"})
	})
}

// inherit gives a check that has no result yet the catalog's. After a long stop it
// makes the check critical instead.
func (r *Registry) inherit(m *monitor, theirs *model.Check) {
	result := check.Result{Status: theirs.Status, Output: theirs.Output}
	if r.longStop && result.Status != model.Critical {
		result = check.Result{Status: model.Critical, Output: "The agent has started again, and has no result for this check yet"}
	}
	r.storeResult(m, result)
	m.hasResult = false
}

// markRunning keeps the time on disk, so that the next start knows how long the stop was.
func (r *Registry) markRunning() {
	for running := true; running; running = pace.Sleep(r.ctx, markInterval) {
		if err := r.store.markRunning(); err != nil {
			r.opts.Logger.Debug("cannot note that the agent runs", "error", err)
		}
	}
}
