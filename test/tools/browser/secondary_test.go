//go:build browser

package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

// The pages read a secondary's copies, and the primary checks their saves.
func TestEditingACLsInASecondaryDatacenter(t *testing.T) {
	t.Parallel()
	primary := startGuardedServer(t)
	policy := makePolicy(t, primary, "deploy", `operator = "write"`)
	token := makeToken(t, primary, "Robot", policy)
	acls := primary.Client().ACL()
	role, _, err := acls.RoleCreate(&api.ACLRole{Name: "ops"}, nil)
	require.NoError(t, err)
	replication := makeToken(t, primary, "Replication", makePolicy(t, primary, "replication", `acl = "write"`))
	c := harness.NewCluster(t, 1, 0, quick, harness.Config{
		"datacenter": "dc2", "primary_datacenter": "dc1", "retry_join_wan": []string{primary.WANAddr()}, "retry_interval_wan": "250ms",
		"acl": harness.Config{
			"enabled": true, "default_policy": "deny", "enable_token_replication": true,
			"tokens": harness.Config{"replication": replication.SecretID, "agent": managementSecret},
		},
	})
	c.Servers[0].Token = managementSecret
	secondary := c.Start().Servers[0]
	awaitThat(t, "the records are copied", func() bool {
		copies := secondary.Client().ACL()
		copiedPolicy, _, _ := copies.PolicyRead(policy.ID, nil)
		copiedRole, _, _ := copies.RoleRead(role.ID, nil)
		copiedToken, _, _ := copies.TokenRead(token.AccessorID, nil)
		return copiedPolicy != nil && copiedRole != nil && copiedToken != nil
	})
	// With replication stopped, a second save can only start from the primary's reply to the first.
	_, err = acls.TokenDelete(replication.AccessorID, nil)
	require.NoError(t, err)
	b := newTab(t, secondary)
	b.logInAs(managementSecret, "/ui/dc2/tokens")

	for _, page := range []string{"policies/" + policy.ID, "roles/" + role.ID, "tokens/" + token.AccessorID} {
		b.open("/ui/dc2/" + page)
		for _, text := range []string{"1", "2"} {
			b.write("[name=Description]", text)
			b.sees("unsaved")
			b.press(kb.Enter)
			b.sees("!unsaved")
		}
	}
	policy, _, err = acls.PolicyRead(policy.ID, nil)
	require.NoError(t, err)
	role, _, err = acls.RoleRead(role.ID, nil)
	require.NoError(t, err)
	token, _, err = acls.TokenRead(token.AccessorID, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"12", "12", "Robot12"}, []string{policy.Description, role.Description, token.Description})

	b.click("What it may do")
	b.sees("operator", "deploy")
}
