//go:build clients

package clients

import (
	"bufio"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// startLoginServer returns a server under default-deny ACLs.
func startLoginServer(t *testing.T) *harness.Agent {
	const root = "11111111-1111-4111-8111-111111111111"
	c := harness.NewCluster(t, 1, 0, harness.Config{"acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": root},
	}})
	c.Servers[0].Token = root
	return c.Start().Servers[0]
}

func serviceOfSink(t *testing.T, agent *harness.Agent, sink string) string {
	t.Helper()
	secret, err := os.ReadFile(sink)
	must(t, err)
	token, _, err := agent.ClientAs(string(secret)).ACL().TokenReadSelf(&api.QueryOptions{AllowStale: true})
	must(t, err)
	return token.ServiceIdentities[0].ServiceName
}

func TestAPersonLogsInThroughVault(t *testing.T) {
	t.Parallel()
	agent, dir, callback := startLoginServer(t), t.TempDir(), newAddress()
	address := fmt.Sprint("127.0.0.1:", testutil.ReservePorts(t)) // Vault takes the next port too
	start(t, dir, "vault", "server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token", "-dev-listen-address="+address)
	base, redirect := "http://"+address+"/v1/", "http://"+callback+"/oidc/callback"
	write := func(path, body string) {
		t.Helper()
		await(t, "", func() (string, error) {
			_, err := fetch(http.MethodPost, base+path, body, "X-Vault-Token", "root")
			return "", err
		})
	}
	write("sys/auth/userpass", `{"type": "userpass"}`)
	write("auth/userpass/users/ann", `{"password": "swordfish"}`)
	var ann struct {
		Auth struct {
			Token  string `json:"client_token"`
			Entity string `json:"entity_id"`
		}
	}
	must(t, fetchJSON(&ann, http.MethodPost, base+"auth/userpass/login/ann", `{"password": "swordfish"}`))
	write("identity/entity/id/"+ann.Auth.Entity, `{"name": "ann"}`)
	write("identity/group", fmt.Sprintf(`{"name": "ops", "member_entity_ids": [%q]}`, ann.Auth.Entity))
	write("identity/oidc/scope/who", `{"template": "{\"name\": {{identity.entity.name}}, \"groups\": {{identity.entity.groups.names}}}"}`)
	write("identity/oidc/provider/default", `{"allowed_client_ids": ["*"], "scopes_supported": ["who"]}`)

	// Vault refuses a public client's login without PKCE.
	for _, kind := range []string{"confidential", "public"} {
		write("identity/oidc/client/"+kind, fmt.Sprintf(`{"client_type": %q, "redirect_uris": [%q], "assignments": ["allow_all"]}`, kind, redirect))
		var client struct{ Data map[string]any }
		must(t, fetchJSON(&client, http.MethodGet, base+"identity/oidc/client/"+kind, "", "X-Vault-Token", "root"))
		config, err := json.Marshal(harness.Config{
			"OIDCDiscoveryURL": base + "identity/oidc/provider/default", "OIDCScopes": []string{"who"}, "AllowedRedirectURIs": []string{redirect},
			"OIDCClientID": client.Data["client_id"], "OIDCClientSecret": client.Data["client_secret"],
			"ClaimMappings": harness.Config{"name": "name", "email": "email"}, "ListClaimMappings": harness.Config{"groups": "groups"},
		})
		must(t, err)
		agent.MustRun("acl", "auth-method", "create", "-name", kind, "-type", "oidc", "-max-token-ttl", "1h", "-config", string(config))
		agent.MustRun("acl", "binding-rule", "create", "-method", kind, "-selector", "ops in list.groups", "-bind-name", "${value.name}")

		sink := filepath.Join(dir, kind)
		cmd := agent.Command("login", "-type=oidc", "-method", kind, "-no-browser", "-oidc-callback-listen-addr", callback, "-token-sink-file", sink)
		stderr, err := cmd.StderrPipe()
		must(t, err)
		must(t, cmd.Start())
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			t.Log(lines.Text())
			if _, query, isURL := strings.Cut(lines.Text(), "/authorize?"); isURL {
				// This is what Vault's page does in a browser.
				var grant struct{ Code, State string }
				must(t, fetchJSON(&grant, http.MethodGet, base+"identity/oidc/provider/default/authorize?"+query, "", "X-Vault-Token", ann.Auth.Token))
				_, err := fetch(http.MethodGet, redirect+"?"+url.Values{"code": {grant.Code}, "state": {grant.State}}.Encode(), "")
				must(t, err)
			}
		}
		must(t, cmd.Wait())
		require.Equal(t, "ann", serviceOfSink(t, agent, sink))
	}
}

// kubeAPI is a real API server, asked as its administrator.
type kubeAPI struct {
	t       *testing.T
	address string
	caFile  string
	client  *http.Client
}

func startKubeAPI(t *testing.T) *kubeAPI {
	dir, etcd, port := t.TempDir(), "http://"+newAddress(), newPort()
	start(t, dir, "etcd", "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+newAddress())
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyFile := writeFile(t, dir, "accounts.key", "%s", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	start(t, dir, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC",
		"--token-auth-file", writeFile(t, dir, "users.csv", "admin,admin,1,system:masters\n"),
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile)
	k := &kubeAPI{t: t, address: fmt.Sprint("https://127.0.0.1:", port), caFile: filepath.Join(dir, "apiserver.crt")}
	await(t, "", func() (_ string, err error) {
		if k.client, err = api.NewHttpClient(&http.Transport{}, api.TLSConfig{CAFile: k.caFile}); err != nil {
			return "", err
		}
		return "", k.ask(http.MethodGet, "/readyz", "", nil)
	})
	return k
}

func (k *kubeAPI) ask(method, path, body string, reply any) error {
	request, err := http.NewRequest(method, k.address+path, strings.NewReader(body))
	must(k.t, err)
	request.Header = http.Header{"Authorization": {"Bearer admin"}, "Content-Type": {"application/json"}}
	response, err := k.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

const kubeAccounts = "/api/v1/namespaces/kube-system/serviceaccounts"

// account makes a service account, and returns a file that holds its token.
func (k *kubeAPI) account(name, annotations string) string {
	await(k.t, "", func() (string, error) {
		return "", k.ask(http.MethodPost, kubeAccounts, fmt.Sprintf(`{"metadata": {"name": %q, "annotations": {%s}}}`, name, annotations), nil)
	})
	var request struct{ Status struct{ Token string } }
	must(k.t, k.ask(http.MethodPost, kubeAccounts+"/"+name+"/token", `{"spec": {}}`, &request))
	return writeFile(k.t, k.t.TempDir(), "token", "%s\n", request.Status.Token)
}

func TestAPodLogsInThroughKubernetes(t *testing.T) {
	t.Parallel()
	agent, k, sink := startLoginServer(t), startKubeAPI(t), filepath.Join(t.TempDir(), "token")
	agent.MustRun("acl", "auth-method", "create", "-name", "k8s", "-type", "kubernetes", "-kubernetes-host", k.address,
		"-kubernetes-ca-cert", "@"+k.caFile, "-kubernetes-service-account-jwt", "@"+k.account("reviewer", ""))
	agent.MustRun("acl", "binding-rule", "create", "-method", "k8s", "-selector", `serviceaccount.namespace == "kube-system"`, "-bind-name", "${serviceaccount.name}")
	await(t, "true", func() (string, error) {
		return fmt.Sprint(strings.Contains(agent.Run("doctor").Stdout, "auth method k8s")), nil // the reviewer has no rights yet
	})

	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	must(t, k.ask(http.MethodPost, rbac+"clusterroles", `{"metadata": {"name": "reviewer"}, "rules": [
		{"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]},
		{"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["get"]}]}`, nil))
	must(t, k.ask(http.MethodPost, rbac+"clusterrolebindings", `{"metadata": {"name": "reviewer"}, "roleRef": {"kind": "ClusterRole", "name": "reviewer"},
		"subjects": [{"kind": "ServiceAccount", "name": "reviewer", "namespace": "kube-system"}]}`, nil))
	login := func(bearer string) func() (string, error) {
		return func() (string, error) {
			return fmt.Sprint(agent.Run("login", "-method", "k8s", "-bearer-token-file", bearer, "-token-sink-file", sink).Code), nil
		}
	}
	web := k.account("web", "")
	for bearer, service := range map[string]string{web: "web", k.account("named", `"consul.hashicorp.com/service-name": "billing"`): "billing"} {
		await(t, "0", login(bearer))
		require.Equal(t, service, serviceOfSink(t, agent, sink))
	}
	must(t, k.ask(http.MethodDelete, kubeAccounts+"/web", "", nil))
	await(t, "1", login(web))
}
