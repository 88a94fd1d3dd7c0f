//go:build browser

package browser

import (
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"
)

func TestALimitedTokenIsToldWhatItCannotSeeOrDo(t *testing.T) {
	t.Parallel()
	a := startGuardedServer(t)
	register(t, a, "web", "web", 80, api.HealthPassing, "")
	register(t, a, "payroll", "payroll", 81, api.HealthCritical, "salaries are late")
	const reading = `node_prefix "" { policy = "read" } service "web" { policy = "read" }`
	policy := makePolicy(t, a, "web", reading)
	token := makeToken(t, a, "Web team", policy)
	b := newTab(t, a)

	b.open("/ui/")
	b.sees("The health of the servers is not shown", "None failing that you may see")
	b.logInAs(token.SecretID, "/ui/dc1/overview")
	b.sees("Services 1 None failing that you may see", "Your token hides some", "!is healthy", "!History", "!Findings")
	b.picture("overview-limited")

	b.open("/ui/dc1/nodes/server1")
	b.sees("passing, as far as you may see", "!Drain")
	b.open("/ui/dc1/services/web?node=server1&id=web")
	b.sees("Heartbeat", "!Drain")
	policy.Rules = `node_prefix "" { policy = "read" } service "web" { policy = "write" }`
	_, _, err := a.Client().ACL().PolicyUpdate(policy, nil)
	require.NoError(t, err)
	b.sees("Drain")

	_, err = a.Client().ACL().TokenDelete(token.AccessorID, nil)
	require.NoError(t, err)
	b.sees("Your token no longer exists", "!Heartbeat")

	// Logging out in one window clears the others, with their dialogs.
	b.logInAs(managementSecret, "/ui/dc1/services")
	other := b.another()
	other.open("/ui/dc1/services/payroll?node=server1&id=payroll")
	other.sees("salaries are late")
	other.click("Drain")
	other.sees("Drain payroll on server1?")
	b.click("Log out")
	b.sees("No token", "!payroll")
	other.sees("No token", "!salaries", "!Drain")
}

func TestAnExpiredTokenIsToldSo(t *testing.T) {
	t.Parallel()
	a := startGuardedServer(t)
	token, _, err := a.Client().ACL().TokenCreate(&api.ACLToken{ExpirationTTL: time.Hour}, nil)
	require.NoError(t, err)
	b := newTab(t, a)
	b.logInAs(token.SecretID, "/ui/dc1/services")

	// An hour on, the browser's clock has passed the token's end and the servers have deleted it.
	b.eval("(now => Date.now = () => now() + 3601e3)(Date.now)")
	_, err = a.Client().ACL().TokenDelete(token.AccessorID, nil)
	require.NoError(t, err)
	b.sees("Your token has expired It ended at", "Log in again")
	b.picture("expired")
}
