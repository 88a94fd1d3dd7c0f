package e2e

import (
	"fmt"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// A secondary's copies have indexes of their own, and its writes are checked in the primary.
func TestCheckAndSetInASecondaryDatacenter(t *testing.T) {
	t.Parallel()
	primary := closedCluster(t, 1, 0, rootEverywhere).Start().Servers[0]
	for i := range 200 { // so that no index of the secondary's is one of the primary's by chance
		expectAs(t, primary, rootToken, fmt.Sprint("PUT /v1/kv/", i), "200")
	}
	replication := grant(t, primary, `acl = "write"`)
	secondary := closedCluster(t, 1, 0, joinWAN(primary),
		harness.Config{"datacenter": "dc2", "primary_datacenter": "dc1", "retry_interval_wan": "250ms", "acl": harness.Config{"enable_token_replication": true}},
		withTokens(harness.Config{"replication": replication.SecretID, "agent": rootToken}),
	).Start().Servers[0]

	token := grant(t, primary, "")
	role, _, err := primary.Client().ACL().RoleCreate(&api.ACLRole{Name: "reader", Policies: token.Policies}, nil)
	must(t, err)
	for _, record := range []struct{ noun, flag, id string }{
		{"policy", "-id", token.Policies[0].ID}, {"role", "-id", role.ID}, {"token", "-accessor-id", token.AccessorID},
	} {
		read := "GET /v1/acl/" + record.noun + "/" + record.id
		awaitAs(t, secondary, rootToken, read, "200")
		expectRun(t, secondary, 0, "edited", "acl", record.noun, "update", record.flag, record.id, "-description", "edited")
		expectAs(t, primary, rootToken, read, "200 .*edited")
	}

	entries := secondary.Client().ConfigEntries()
	web := func(protocol string) *api.ServiceConfigEntry {
		return &api.ServiceConfigEntry{Kind: api.ServiceDefaults, Name: "web", Protocol: protocol}
	}
	awaitCopy := func(protocol string) (index uint64) {
		testutil.Eventually(t, func() error {
			held, _, err := entries.Get(api.ServiceDefaults, "web", nil)
			if err != nil || held.(*api.ServiceConfigEntry).Protocol != protocol {
				return fmt.Errorf("the copy is %+v: %w", held, err)
			}
			index = held.GetModifyIndex()
			return nil
		})
		return index
	}
	writes := func(protocol string, index uint64) bool {
		written, _, err := entries.CAS(web(protocol), index, nil)
		must(t, err)
		return written
	}
	require.True(t, writes("tcp", 0))
	first := awaitCopy("tcp")
	require.True(t, writes("http", first), "at the copy's index")
	require.False(t, writes("grpc", first), "at an index that has been used")
	awaitCopy("http")
	original, _, err := primary.Client().ConfigEntries().Get(api.ServiceDefaults, "web", nil)
	must(t, err)
	require.False(t, writes("grpc", original.GetModifyIndex()), "at the primary's index, which could be an old one of the copy's")
	withPrimary := fmt.Sprint("PUT /v1/config?primary&cas=", original.GetModifyIndex())
	require.Contains(t, askAs(secondary, rootToken, withPrimary, `{"Kind": "service-defaults", "Name": "web", "Protocol": "grpc"}`), "200 true")

	// With replication stopped, the copy keeps its index while the original changes.
	last := awaitCopy("grpc")
	revoke(t, primary, replication)
	require.True(t, writes("http2", last))
	require.False(t, writes("tcp", last), "at the index of a copy that is behind")
	deleted, _, err := entries.DeleteCAS(api.ServiceDefaults, "web", last, nil)
	must(t, err)
	require.False(t, deleted)
}

// A secondary that holds no tokens asks the primary, whose default_policy is not the one that applies.
func TestASecondaryExplainsATokenByItsOwnDefaults(t *testing.T) {
	t.Parallel()
	primary := closedCluster(t, 1, 0, rootEverywhere).Start().Servers[0]
	secondary := closedCluster(t, 1, 0, joinWAN(primary),
		harness.Config{"datacenter": "dc2", "primary_datacenter": "dc1", "retry_interval_wan": "250ms", "acl": harness.Config{"default_policy": "allow"}},
		withTokens(harness.Config{"replication": rootToken, "agent": rootToken}),
	).Start().Servers[0]
	token := grant(t, primary, "")
	explain := "GET /v1/acl/explain/" + token.AccessorID + "?resource=key&name=a"
	awaitAs(t, secondary, token.SecretID, "PUT /v1/kv/a", "200")
	expectAs(t, secondary, rootToken, explain, `200 .*"Write":true`)
	expectAs(t, primary, rootToken, explain, `200 .*"Write":false`)
}
