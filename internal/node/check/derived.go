package check

import (
	"fmt"

	"muster/internal/model"
)

// Expired returns the result of a TTL check that was not updated in time.
func Expired(lastOutput string) Result {
	if lastOutput == "" {
		return failed("TTL expired")
	}
	return failed("TTL expired (last output before timeout follows): %s", lastOutput)
}

// Alias returns the result of a check that mirrors others: the worst status among them,
// with the output of the first check that has it.
func Alias(checks []*model.Check) Result {
	if len(checks) == 0 {
		return passed("No checks found.")
	}
	worst := model.WorstStatus(checks)
	for _, check := range checks {
		if check.Status == worst && worst != model.Passing {
			return Result{worst, fmt.Sprintf("Aliased check %q failing: %s", check.Name, check.Output)}
		}
	}
	return passed("All checks passing.")
}
