package acl

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func denyingAllBut(t *testing.T, text string) *Rights {
	policy, err := Parse(text)
	require.NoError(t, err)
	return NewRights("a", policy.Rules, Defaults{})
}

func TestRulesForServicesDecideForIntentions(t *testing.T) {
	r := denyingAllBut(t, `
		service_prefix "" { policy = "read", intentions = "write" }
		service "plain" { policy = "write" }
		service_prefix "hidden" { policy = "deny" }
		service "quiet" { policy = "write", intentions = "deny" }`)
	for name, want := range map[string][2]bool{
		"web": {true, true}, "plain": {true, false}, "hidden1": {false, false}, "quiet": {false, false}, "*": {true, false},
	} {
		require.Equal(t, want, [2]bool{r.Allows(Intentions, name, Read), r.Allows(Intentions, name, Write)}, name)
	}
	require.True(t, denyingAllBut(t, BuiltinPolicies()[0].Rules).Allows(Intentions, "*", Write))
	require.False(t, denyingAllBut(t, BuiltinPolicies()[1].Rules).Allows(Intentions, "web", Write))
	require.False(t, denyingAllBut(t, `service "*" { policy = "write", intentions = "write" }`).Allows(Intentions, "*", Write))
	require.False(t, denyingAllBut(t, "").Allows(Intentions, "*", Read))
	require.True(t, Unrestricted.Allows(Intentions, "*", Write))
}

func TestABadValueForIntentionsIsRefusedOrElseDenies(t *testing.T) {
	const text = `service "web" { policy = "write", intentions = "wrote" }`
	require.ErrorContains(t, Check(text), "must be read, write or deny")
	stored := denyingAllBut(t, text)
	require.True(t, stored.Allows(Service, "web", Write))
	require.False(t, stored.Allows(Intentions, "web", Read))
}

func TestMeshFollowsOperatorUnlessItHasARule(t *testing.T) {
	require.True(t, denyingAllBut(t, `operator = "write"`).Allows(Mesh, "", Write))
	require.False(t, denyingAllBut(t, `operator = "write", mesh = "read"`).Allows(Mesh, "", Write))
	require.False(t, denyingAllBut(t, `mesh = "write"`).Allows(Operator, "", Read))
}

func TestAnotherCaseDoesNotGetRoundARule(t *testing.T) {
	r := denyingAllBut(t, `service_prefix "" { policy = "write", intentions = "write" }
		service "db" { policy = "write" }
		service_prefix "Vault" { policy = "read" }`)
	require.NoError(t, r.RequireInAnyCase(Service, "DB", Write))
	require.ErrorContains(t, r.RequireInAnyCase(Intentions, "DB", Write), `on "db"`)
	require.ErrorContains(t, r.RequireInAnyCase(Service, "vault-1", Write), `on "Vault-1"`)
	require.NoError(t, r.RequireInAnyCase(Intentions, "DB2", Write))
}
