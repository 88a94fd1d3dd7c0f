package local

import (
	"math/rand/v2"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/node/check"
)

// setResult records a check's result, and reports whether its status changed.
func (r *Registry) setResult(m *monitor, result check.Result) bool {
	// A check starts critical, so its first failure is no change, but is worth logging.
	if result.Status != m.status || !m.hasResult && result.Status != model.Passing {
		r.logResult(m, result)
	}
	return r.storeResult(m, result)
}

// storeResult is setResult without the log.
func (r *Registry) storeResult(m *monitor, result check.Result) bool {
	output := r.keptOutput(m, result.Output)
	statusChanged, first := result.Status != m.status, !m.hasResult
	m.hasResult, m.inherits = true, false
	if !statusChanged && output == m.output {
		return false
	}
	m.status, m.output = result.Status, output
	r.aliasesStale = true
	if statusChanged {
		m.criticalSince = time.Now()
		r.scheduleReaping(m)
	}
	publish := func() {
		m.publish.cancel()
		if statusChanged || m.published != m.output {
			m.published = m.output
			r.markDirty(checkKey(m.Definition.ID))
		}
	}
	if interval := r.opts.UpdateInterval; statusChanged || first || interval <= 0 {
		publish()
	} else if !m.publish.armed() {
		// Output often holds a time or a count, and would make every run a write.
		m.publish.set(&r.mu, interval-rand.N(interval/2+1), publish)
	}
	return statusChanged
}

func (r *Registry) keptOutput(m *monitor, output string) string {
	if r.discardOutput {
		return ""
	}
	return check.Truncate(output, r.opts.Prober.OutputLimit(m.Definition))
}

// loggedBytes is how much of a failing check's output goes to the log.
const loggedBytes = 512

func (r *Registry) logResult(m *monitor, result check.Result) {
	message := "check is now " + string(result.Status)
	if result.Status == model.Passing {
		r.opts.Logger.Info(message, "check", m.Definition.ID)
		return
	}
	r.opts.Logger.Warn(message, "check", m.Definition.ID, "reason", check.Abridge(strings.TrimSpace(result.Output), loggedBytes))
}
