package e2e

import (
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

// putMeshSample stores the kinds of record that the fixtures have from release 0.2.0 on.
// Its peering is never established, since a fixture must not dial the ports of its day.
func putMeshSample(t *testing.T, a *harness.Agent) {
	putLoginRecords(t, a)
	putConfigEntries(t, a)
	putMeshServices(t, a)
	putRevisions(t, a)
	a.MustRun("intention", "create", "web", "db")
	a.MustRun("peering", "generate-token", "-name", "offered")
	awaitLeaf(t, a, "web", 0)
}

// wantMeshSample checks those of them that time does not change, and returns the ID of the mesh's root.
func wantMeshSample(t *testing.T, a *harness.Agent) (root string) {
	t.Helper()
	client := a.Client()
	rules, _, err := client.ACL().BindingRuleList("kept", nil)
	must(t, err)
	require.Len(t, rules, 1)
	require.Equal(t, "${value.service}", rules[0].BindName)
	expectRun(t, a, 0, "jwt", "acl", "auth-method", "read", "-name", "kept")
	expectRun(t, a, 0, `"Service": "db"`, "config", "read", "-kind", "service-resolver", "-name", "kept")
	expectRun(t, a, 0, "Allowed", "intention", "check", "web", "db")
	expectRun(t, a, 0, "vault/", "operator", "retention")
	expectRun(t, a, 0, "drained", "maint", "-node=drained")

	proxies, _, err := client.Catalog().Connect("meshed", "", nil)
	must(t, err)
	require.Len(t, proxies, 1)
	peering, _, err := client.Peerings().Read(t.Context(), "offered", nil)
	must(t, err)
	require.Equal(t, api.PeeringStatePending, peering.State)

	awaitLeaf(t, a, "web", 0) // so the authority still has its keys
	roots, _, err := client.Connect().CARoots(nil)
	must(t, err)
	require.Len(t, roots.Roots, 1)
	return roots.ActiveRootID
}
