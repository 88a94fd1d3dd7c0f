//go:build clients

package clients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/security/ca"
	"muster/test/harness"
)

// pkiPolicy is the one in docs/certificates.md.
const pkiPolicy = `
	path "sys/mounts/mesh-*"  { capabilities = ["create", "read", "update"] }
	path "mesh-root/*"        { capabilities = ["read", "update"] }
	path "mesh-dc1/*"         { capabilities = ["create", "read", "update", "delete"] }`

const crossSignPolicy = `path "mesh-root/root/sign-self-issued" { capabilities = ["sudo", "update"] }`

// A pkiVault is Vault in memory, with the root token "root".
type pkiVault struct {
	t       *testing.T
	address string
}

type vaultAnswer struct {
	Auth struct {
		Token string `json:"client_token"`
	}
	Data map[string]any
}

func startPKIVault(t *testing.T) pkiVault {
	listen := fmt.Sprint("127.0.0.1:", int(portsTaken.Add(2))+9000-1) // Vault takes the next port too
	start(t, t.TempDir(), "vault", "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root", "-dev-listen-address="+listen)
	v := pkiVault{t, "http://" + listen}
	await(t, "", func() (string, error) {
		_, err := fetch(http.MethodGet, v.address+"/v1/sys/mounts/secret", "", "X-Vault-Token", "root")
		return "", err
	})
	v.post("sys/policies/acl/mesh", harness.Config{"policy": pkiPolicy})
	v.post("sys/policies/acl/cross-sign", harness.Config{"policy": crossSignPolicy})
	return v
}

func (v pkiVault) post(path string, body harness.Config) (answer vaultAnswer) {
	v.t.Helper()
	data, err := json.Marshal(body)
	must(v.t, err)
	text, err := fetch(http.MethodPost, v.address+"/v1/"+path, string(data), "X-Vault-Token", "root")
	must(v.t, err)
	if text != "" {
		must(v.t, json.Unmarshal([]byte(text), &answer))
	}
	return answer
}

// config has a new token with these policies.
func (v pkiVault) config(policies ...string) map[string]any {
	token := v.post("auth/token/create", harness.Config{"policies": policies}).Auth.Token
	return map[string]any{"Address": v.address, "Token": token, "RootPKIPath": "mesh-root", "IntermediatePKIPath": "mesh-dc1"}
}

func doctorFinds(agent *harness.Agent) func() (string, error) {
	return func() (string, error) {
		var report struct{ Findings []struct{ Code string } }
		_, err := agent.Client().Raw().Query("/v1/operator/doctor", &report, nil)
		return strings.Trim(fmt.Sprint(report.Findings), "[{}]"), err
	}
}

func TestMoveToVaultAndBackUnderTraffic(t *testing.T) {
	t.Parallel()
	vault, m := startPKIVault(t), startOutsideMesh(t)
	m.setIntention(api.IntentionActionAllow)
	require.ErrorContains(t, m.setAuthority("vault", vault.config("default")), "permission denied")
	config := vault.config("mesh")
	m.changeRootUnderTraffic("vault", config)

	// A token that dies stops new services, and no running one.
	vault.post("auth/token/revoke", harness.Config{"token": config["Token"]})
	_, _, err := m.agent.Client().Agent().ConnectCALeaf("late", nil)
	require.ErrorContains(t, err, "cannot sign: Vault refused")
	await(t, "ca-cannot-sign", doctorFinds(m.agent))
	must(t, m.call())
	root := m.activeRoot()
	must(t, m.setAuthority("vault", vault.config("mesh")))
	require.Equal(t, root, m.activeRoot())
	await(t, "", doctorFinds(m.agent))

	require.ErrorContains(t, m.setAuthority("consul", nil), "cannot cross-sign")
	must(t, m.setAuthority("vault", vault.config("mesh", "cross-sign")))
	m.changeRootUnderTraffic("consul", nil)
}

// The engine holds an intermediate of the company's root, and the servers log in with an AppRole.
func TestVaultUnderAnOutsideRootFromTheFirstStart(t *testing.T) {
	t.Parallel()
	vault := startPKIVault(t)
	for _, path := range []string{"company", "mesh-root"} {
		vault.post("sys/mounts/"+path, harness.Config{"type": "pki", "config": harness.Config{"max_lease_ttl": "87600h"}})
	}
	company := vault.post("company/root/generate/internal", harness.Config{"common_name": "company", "key_type": "ec", "ttl": "87600h"}).Data["certificate"]
	csr := vault.post("mesh-root/intermediate/generate/internal", harness.Config{"common_name": "mesh", "key_type": "ec"}).Data["csr"]
	signed := vault.post("company/root/sign-intermediate", harness.Config{"csr": csr, "ttl": "2000h"}).Data["certificate"]
	vault.post("mesh-root/intermediate/set-signed", harness.Config{"certificate": fmt.Sprint(signed, "\n", company)})
	vault.post("sys/auth/approle", harness.Config{"type": "approle"})
	vault.post("auth/approle/role/muster", harness.Config{"role_id": "muster", "token_policies": "mesh"})
	secret := vault.post("auth/approle/role/muster/secret-id", nil).Data["secret_id"]

	files := harness.NewAuthority(t)
	cluster := harness.NewCluster(t, 1, 1)
	cluster.Servers[0].Configure(files.Issue("-server").Config(), harness.Config{
		"auto_encrypt": harness.Config{"allow_tls": true},
		"connect": harness.Config{"ca_provider": "vault", "ca_config": harness.Config{
			"address": vault.address, "root_pki_path": "mesh-root", "intermediate_pki_path": "mesh-dc1",
			"auth_method": harness.Config{"type": "approle", "params": harness.Config{"role_id": "muster", "secret_id": secret}},
		}},
	})
	client := cluster.Clients[0]
	client.Configure(harness.Config{"ca_file": files.CAFile, "auto_encrypt": harness.Config{"tls": true}, "ports": harness.Config{"https": client.Ports.HTTPS}})
	cluster.Start()
	companyRoot := &api.CARoot{RootCertPEM: company.(string)}
	await(t, "", func() (string, error) {
		chain, err := shownChain(fmt.Sprint("127.0.0.1:", client.Ports.HTTPS))
		if err != nil {
			return "", err
		}
		return "", leadsTo(chain, companyRoot)
	})

	// The servers log in again when their token is gone.
	vault.post("sys/leases/revoke-prefix/auth/approle/login", harness.Config{"sync": true})
	leaf, _, err := client.Client().Agent().ConnectCALeaf("web", nil)
	must(t, err)
	chain, err := ca.ParseCerts(leaf.CertPEM)
	must(t, err)
	must(t, leadsTo(chain, companyRoot))
	require.Empty(t, chain[0].Subject.String())
	require.Empty(t, chain[0].DNSNames)

	// A secondary datacenter with the built-in provider gets its intermediate from Vault's root.
	secondary := harness.StartServer(t, files.Issue("-server", "-dc=dc2").Config(), harness.Config{
		"datacenter": "dc2", "primary_datacenter": "dc1", "retry_join_wan": []string{cluster.Servers[0].WANAddr()},
	})
	await(t, "", func() (string, error) {
		if leaf, _, err = secondary.Client().Agent().ConnectCALeaf("web", nil); err != nil {
			return "", err
		}
		chain, _ = ca.ParseCerts(leaf.CertPEM) // the agent has read it
		return "", leadsTo(chain, companyRoot)
	})
}
