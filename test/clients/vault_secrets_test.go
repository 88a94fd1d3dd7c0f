//go:build clients

package clients

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestVaultIssuesAndRevokesTokens(t *testing.T) {
	t.Parallel()
	const root = "root"
	cluster := harness.NewCluster(t, 1, 1, harness.Config{
		"acl": harness.Config{"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": root, "agent": root}},
	})
	for _, a := range cluster.Agents() {
		a.Token = root
	}
	agent := cluster.Start().Clients[0]
	address := newAddress()
	start(t, t.TempDir(), "vault", "server", "-dev", "-dev-no-store-token", "-dev-root-token-id", root, "-dev-listen-address", address)
	newPort() // Vault takes the next one for its cluster
	vault := func(method, path, body string) (string, error) {
		return fetch(method, "http://"+address+"/v1/"+path, body, "X-Vault-Token", root)
	}
	put := func(path, body string) {
		t.Helper()
		_, err := vault(http.MethodPut, path, body)
		must(t, err)
	}
	await(t, "", func() (string, error) {
		_, err := vault(http.MethodPut, "sys/mounts/consul", `{"type": "consul"}`)
		return "", err
	})
	put("consul/config/access", fmt.Sprintf(`{"address": %q, "token": %q}`, agent.URL(), root))
	put("consul/roles/web", `{"service_identities": ["web"], "ttl": "1h"}`)

	for _, goneAlready := range []bool{false, true} {
		var lease struct {
			ID   string `json:"lease_id"`
			Data struct{ Token, Accessor string }
		}
		must(t, fetchJSON(&lease, http.MethodGet, "http://"+address+"/v1/consul/creds/web", "", "X-Vault-Token", root))
		own, _, err := agent.ClientAs(lease.Data.Token).ACL().TokenReadSelf(nil)
		must(t, err)
		require.Equal(t, "web", own.ServiceIdentities[0].ServiceName)
		body := fmt.Sprintf(`{"lease_id": %q, "sync": true}`, lease.ID)
		put("sys/leases/renew", body)
		if goneAlready {
			agent.MustRun("acl", "token", "delete", "-accessor-id", lease.Data.Accessor)
		}
		put("sys/leases/revoke", body)
		put("sys/leases/revoke", body)
		_, _, err = agent.Client().ACL().TokenRead(lease.Data.Accessor, nil)
		require.ErrorContains(t, err, "ACL not found")
		_, err = vault(http.MethodPut, "sys/leases/lookup", body)
		require.ErrorContains(t, err, "invalid lease")
	}
}
