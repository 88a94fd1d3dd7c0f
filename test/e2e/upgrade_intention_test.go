//go:build upgrade

package e2e

import (
	"testing"

	"muster/test/harness"
)

// putIntentions also waits for the leader to store the servers' default_intention_policy.
func putIntentions(t *testing.T, a *harness.Agent) {
	a.MustRun("intention", "create", "web", "db")
	expectRun(t, a, 0, "Allowed", "intention", "check", "web", "db")
	awaitRun(t, a, "Denied", "intention", "check", "other", "db")
}
