package check

import (
	"cmp"

	"muster/internal/model"
)

// Streak counts a check's consecutive results, to hold its status steady until
// one of its thresholds is met.
type Streak struct {
	successes, failures int
}

// Observe counts a probe's status. It returns the check's new status, or false
// if the check stays as it is. A warning counts as a success: the service answered.
func (s *Streak) Observe(def model.CheckDefinition, current, probed model.Status) (model.Status, bool) {
	if probed != model.Critical {
		*s = Streak{successes: s.successes + 1}
		// SuccessBeforePassing delays only a recovery, never a change from passing to
		// warning.
		return probed, probed == current || current == model.Passing || s.successes >= def.SuccessBeforePassing
	}
	*s = Streak{failures: s.failures + 1}
	// A failure never lifts a critical check to warning.
	if current == model.Critical || s.failures >= def.FailuresBeforeCritical {
		return model.Critical, true
	}
	return model.Warning, s.failures >= cmp.Or(def.FailuresBeforeWarning, def.FailuresBeforeCritical)
}
