package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/security/authmethod/authtest"
	"muster/test/harness"
)

type jsonObject = map[string]any

// putLoginMethod makes a jwt method whose logins get the identity of the service in their claim "svc".
func putLoginMethod(t *testing.T, a *harness.Agent, name string, issuer *authtest.Issuer, changes ...func(*api.ACLAuthMethod)) {
	t.Helper()
	method := &api.ACLAuthMethod{Name: name, Type: "jwt", Config: jsonObject{"JWKSURL": issuer.JWKSURL(), "ClaimMappings": jsonObject{"svc": "service"}}}
	for _, change := range changes {
		change(method)
	}
	must(t, errorOf2(a.Client().ACL().AuthMethodCreate(method, nil)))
	rule := &api.ACLBindingRule{AuthMethod: name, BindType: "service", BindName: "${value.service}"}
	must(t, errorOf2(a.Client().ACL().BindingRuleCreate(rule, nil)))
}

func errorOf2[T, U any](_ T, _ U, err error) error { return err }

func tryToLogIn(a *harness.Agent, method, bearer string) (*api.ACLToken, error) {
	token, _, err := a.ClientAs("").ACL().Login(&api.ACLLoginParams{AuthMethod: method, BearerToken: bearer}, nil)
	return token, err
}

func logIn(t *testing.T, a *harness.Agent, method, bearer string) *api.ACLToken {
	t.Helper()
	token, err := tryToLogIn(a, method, bearer)
	must(t, err)
	return token
}

func savedAs(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// tokenInSink returns the token whose secret a login wrote.
func tokenInSink(t *testing.T, a *harness.Agent, sink string) *api.ACLToken {
	t.Helper()
	secret, err := os.ReadFile(sink)
	must(t, err)
	token, _, err := a.ClientAs(string(secret)).ACL().TokenReadSelf(nil)
	must(t, err)
	return token
}

// putLoginRecords fills the tables of auth methods, and their tombstones.
func putLoginRecords(t *testing.T, a *harness.Agent) {
	issuer := authtest.NewIssuer(t)
	for _, name := range []string{"kept", "deleted"} {
		putLoginMethod(t, a, name, issuer)
		logIn(t, a, name, issuer.Sign(jsonObject{"svc": "web"}))
	}
	a.MustRun("acl", "auth-method", "delete", "-name", "deleted")
}

func TestLogin(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 3, 1, rootEverywhere).Start()
	issuer := authtest.NewIssuer(t)
	testutil.Eventually(t, func() error { // until the servers have raised the level
		return errorOf2(c.Clients[0].Client().ACL().AuthMethodCreate(&api.ACLAuthMethod{Name: "first", Type: "jwt", Config: jsonObject{"JWKSURL": issuer.JWKSURL()}}, nil))
	})
	for _, story := range []func(*testing.T, *harness.Cluster, *authtest.Issuer){
		workloadLogsInAndOut, loginTokensWorkAtOnce, badLoginsWriteNothing, hungProviderDelaysOnlyItself,
		loginTokensAreCollected, personLogsInWithABrowser, awsRoleLogsIn, loginsSurviveARestore, oneIdentityHasALimit,
	} {
		story(t, c, issuer)
	}
	expectNoSecrets(t, c.Agents()...)
}

func workloadLogsInAndOut(t *testing.T, c *harness.Cluster, issuer *authtest.Issuer) {
	a := c.Clients[0]
	config := savedAs(t, "\ufeff"+asJSON(jsonObject{"JWKSUrl": issuer.JWKSURL(), "ClaimMappings": jsonObject{"svc": "service"}}))
	expectRun(t, a, 0, `^Name:         Jobs\nType:         jwt`, "acl", "auth-method", "create", "-name", "Jobs", "-type", "jwt", "-config", "@"+config)
	expectRun(t, a, 1, "already exists", "acl", "auth-method", "create", "-name", "jobs", "-type", "jwt", "-config", "@"+config)
	expectRun(t, a, 0, `(?s)MaxTokenTTL:  1h0m0s.*JWKSUrl`, "acl", "auth-method", "update", "-name", "jobs", "-max-token-ttl", "1h", "-token-name-format", "job-${value.service}")
	expectRun(t, a, 0, `^Jobs:\n   Type:         jwt`, "acl", "auth-method", "list")
	expectRun(t, a, 1, `no attribute "value.typo"`, "acl", "binding-rule", "create", "-method", "jobs", "-bind-name", "${value.typo}")
	rule := strings.Fields(a.MustRun("acl", "binding-rule", "create", "-method", "jobs", "-bind-name", "${value.service}"))[1]
	expectRun(t, a, 0, `^BindName: +\$\{value.service}\nSelector: +value.service != vault`, "acl", "binding-rule", "update", "-id", rule[:8], "-selector", "value.service != vault")
	a.MustRun("acl", "binding-rule", "create", "-method", "jobs", "-bind-type", "templated-policy", "-bind-name", "builtin/node", "-bind-vars", "name=host", "-selector", "value.service == db")

	web, vault := savedAs(t, issuer.Sign(jsonObject{"svc": "web"})+"\r\n"), savedAs(t, issuer.Sign(jsonObject{"svc": "vault"}))
	try := []string{"acl", "auth-method", "test", "-name", "jobs", "-bearer-token-file"}
	expectRun(t, a, 0, `(?s)"svc": "web".*value.service = "web".*binds service web.*service "web" \{.*local token that expires after 1h`, append(try, web)...)
	expectRun(t, a, 2, `(?s)does not match: value.service != vault.*refused: .*no binding rule matches`, append(try, vault)...)
	expectRun(t, a, 2, `(?s)not verified.*refused: the JWT expired`, append(try, savedAs(t, issuer.Sign(jsonObject{"exp": 1})))...)
	expectAs(t, a, rootToken, "GET /v1/acl/tokens?authmethod=jobs", `200 \[\]`)

	sink := savedAs(t, "old")
	expectRun(t, a, 1, `403 \(Permission denied: the login was refused; the leader's log says why\)`, "login", "-method", "jobs", "-bearer-token-file", vault, "-token-sink-file", sink)
	c.Leader().WaitLog(`refused a login.*jobs.*no binding rule matches`)
	expectRun(t, a, 1, "Error writing the token", "login", "-method", "jobs", "-bearer-token-file", web, "-token-sink-file", filepath.Join(sink, "under-a-file"))
	a.MustRun("login", "-token=", "-method", "jobs", "-bearer-token-file", web, "-token-sink-file", sink, "-meta", "pod=a")
	info, err := os.Stat(sink)
	must(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
	token := tokenInSink(t, a, sink)
	require.Equal(t, []any{"job-web", "Jobs", `token created via login: {"pod":"a"}`, true, time.Hour},
		[]any{token.Name, token.AuthMethod, token.Description, token.Local, token.ExpirationTime.Sub(token.CreateTime)})
	must(t, a.ClientAs(token.SecretID).Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "web"}))
	must(t, a.ClientAs(token.SecretID).Agent().ServiceDeregister("web"))
	require.ErrorContains(t, a.ClientAs(token.SecretID).Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "db"}), "403")

	expectRun(t, a, 0, `^Auth Method: +Jobs`, "acl", "token", "update", "-accessor-id", token.AccessorID, "-description", "edited")
	expectRun(t, a, 1, "Cannot clone", "acl", "token", "clone", "-accessor-id", token.AccessorID)
	require.Contains(t, askAs(a, rootToken, "PUT /v1/acl/token", `{"AuthMethod": "jobs"}`), "400 Invalid Token: only a login")
	expectRun(t, a, 1, "only a token that a login made", "logout")
	expectAs(t, a, "", "POST /v1/acl/logout", "403 ACL not found")
	a.MustRun("logout", "-token", token.SecretID)
	expectAs(t, a, token.SecretID, "POST /v1/acl/logout", "403 ACL not found")
	expectAs(t, a, rootToken, "GET /v1/acl/tokens?authmethod=jobs", `200 \[\]`)

	token = logIn(t, a, "jobs", issuer.Sign(jsonObject{"svc": "web"}))
	a.MustRun("acl", "auth-method", "delete", "-name", "jobs")
	expectAs(t, a, token.SecretID, "GET /v1/acl/token/self", "403 ACL not found")
	expectAs(t, a, rootToken, "GET /v1/acl/binding-rules", `200 \[\]`)
}

func loginTokensWorkAtOnce(t *testing.T, c *harness.Cluster, issuer *authtest.Issuer) {
	putLoginMethod(t, c.Clients[0], "jobs", issuer)
	bearer := issuer.Sign(jsonObject{"svc": "web"})
	for range 10 {
		for _, a := range c.Agents() {
			token := logIn(t, c.Leader(), "jobs", bearer)
			expectAs(t, a, token.SecretID, "GET /v1/acl/token/self?stale", "200")
			expectAs(t, a, logIn(t, c.Leader(), "jobs", bearer).SecretID, "GET /v1/catalog/nodes?stale", `200 \[\{`)
		}
	}
}

func badLoginsWriteNothing(t *testing.T, c *harness.Cluster, issuer *authtest.Issuer) {
	a := c.Clients[0]
	lastWrite := func() uint64 {
		_, meta, err := a.Client().ACL().TokenList(nil)
		must(t, err)
		return meta.LastIndex
	}
	before, forged := lastWrite(), authtest.NewIssuer(t).Sign(jsonObject{"svc": "web"})
	var flood sync.WaitGroup
	for n := range 60 {
		flood.Go(func() {
			body := asJSON(jsonObject{"AuthMethod": []string{"jobs", "missing"}[n%2], "BearerToken": forged})
			if got := askAs(a, "", "POST /v1/acl/login", body); !strings.HasPrefix(got, "403 Permission denied: the login was refused") {
				t.Error(got)
			}
		})
	}
	flood.Wait()
	require.Equal(t, before, lastWrite())
	logIn(t, a, "jobs", issuer.Sign(jsonObject{"svc": "web"})) // from the same address
	for _, body := range []jsonObject{{"BearerToken": strings.Repeat("x", 65<<10)}, {"Meta": jsonObject{"a": strings.Repeat("x", 5<<10)}}} {
		body["AuthMethod"] = "jobs"
		require.Regexp(t, "^413 .*the limit is", askAs(a, "", "POST /v1/acl/login", asJSON(body)))
	}
}

func oneIdentityHasALimit(t *testing.T, c *harness.Cluster, issuer *authtest.Issuer) {
	a, bearer := c.Clients[0], issuer.Sign(jsonObject{"svc": "greedy"})
	putLoginMethod(t, a, "limited", issuer)
	// In a description, JSON spends six bytes on each of these, so the limit comes after about 680 tokens.
	large := asJSON(jsonObject{"AuthMethod": "limited", "BearerToken": bearer, "Meta": jsonObject{"a": strings.Repeat("<", 4000)}})
	first := logIn(t, a, "limited", bearer)
	var flood sync.WaitGroup
	for range 10 {
		flood.Go(func() {
			for range 100 {
				if !strings.HasPrefix(askAs(a, "", "POST /v1/acl/login", large), "200") {
					return
				}
			}
		})
	}
	flood.Wait()
	require.Regexp(t, "^429 .*this identity's tokens", askAs(a, "", "POST /v1/acl/login", large))
	require.Regexp(t, "^200", askAs(a, first.SecretID, "GET /v1/acl/token/self", ""))
	logIn(t, a, "limited", issuer.Sign(jsonObject{"svc": "modest"}))
}

func hungProviderDelaysOnlyItself(t *testing.T, c *harness.Cluster, issuer *authtest.Issuer) {
	a, hung, release := c.Clients[0], authtest.NewIssuer(t), make(chan struct{})
	hung.Break(func(w http.ResponseWriter, _ *http.Request) {
		<-release
		w.WriteHeader(http.StatusBadGateway)
	})
	putLoginMethod(t, a, "hung", hung)
	bearer := hung.Sign(jsonObject{"svc": "web"})
	failures := make(chan error, 40)
	for range cap(failures) {
		go func() { failures <- errorOf(tryToLogIn(a, "hung", bearer)) }()
	}
	testutil.Eventually(t, func() error {
		if hung.Fetches.Load() == 0 {
			return fmt.Errorf("the keys have not been asked for")
		}
		return nil
	})
	logIn(t, a, "jobs", issuer.Sign(jsonObject{"svc": "web"}))
	close(release)
	for range cap(failures) {
		require.ErrorContains(t, <-failures, "500 (the login could not be checked")
	}
	awaitRun(t, a, `(?s)auth method hung cannot be used.*(answered\s+502|deadline)`, "doctor")
	a.MustRun("acl", "auth-method", "delete", "-name", "hung")
}

func loginTokensAreCollected(t *testing.T, c *harness.Cluster, issuer *authtest.Issuer) {
	a := c.Clients[0]
	putLoginMethod(t, a, "brief", issuer, func(m *api.ACLAuthMethod) { m.MaxTokenTTL = time.Second })
	logIn(t, a, "brief", issuer.Sign(jsonObject{"svc": "web"}))
	awaitAs(t, a, rootToken, "GET /v1/acl/tokens?authmethod=brief", `200 \[\]`)
}

func personLogsInWithABrowser(t *testing.T, c *harness.Cluster, issuer *authtest.Issuer) {
	a := c.Clients[0]
	listen := fmt.Sprint("127.0.0.1:", testutil.ReservePorts(t))
	putLoginMethod(t, a, "people", issuer, func(m *api.ACLAuthMethod) {
		m.Type, m.MaxTokenTTL = "oidc", time.Hour
		m.Config = jsonObject{
			"OIDCDiscoveryURL": issuer.URL, "OIDCClientID": authtest.ClientID, "OIDCClientSecret": authtest.ClientSecret,
			"AllowedRedirectURIs": []string{"http://" + listen + "/oidc/callback"}, "ClaimMappings": jsonObject{"sub": "service"},
		}
	})
	reader := grant(t, a, `acl = "read"`).SecretID
	hidden := askAs(a, reader, "GET /v1/acl/auth-method/people", "")
	require.Regexp(t, `^200 .*"OIDCClientSecret":"[^"]*hidden`, hidden)
	require.Contains(t, askAs(a, rootToken, "PUT /v1/acl/auth-method/people", hidden[len("200 "):]), "in place of a secret")

	issuer.SetPerson(jsonObject{"sub": "ann"})
	sink := filepath.Join(t.TempDir(), "token")
	cmd := a.Command("login", "-type=oidc", "-method=people", "-no-browser", "-oidc-callback-listen-addr", listen, "-token-sink-file", sink, "-meta", "a=b")
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		t.Log(lines.Text())
		if address := strings.TrimSpace(lines.Text()); strings.HasPrefix(address, issuer.URL) {
			for _, visit := range []string{"http://" + listen + "/oidc/callback?code=planted&state=x", address} {
				response, err := http.Get(visit)
				must(t, err)
				response.Body.Close()
				require.Equal(t, visit == address, response.StatusCode == http.StatusOK)
			}
		}
	}
	must(t, cmd.Wait())
	token := tokenInSink(t, a, sink)
	require.Equal(t, `ann, token created via OIDC login: {"a":"b"}`, token.ServiceIdentities[0].ServiceName+", "+token.Description)
}

func awsRoleLogsIn(t *testing.T, c *harness.Cluster, _ *authtest.Issuer) {
	a, endpoint, sink := c.Clients[0], authtest.NewAWS(t), filepath.Join(t.TempDir(), "token")
	a.MustRun("acl", "auth-method", "create", "-name", "aws", "-type", "aws-iam", "-config", asJSON(jsonObject{
		"BoundIAMPrincipalARNs": []string{"arn:aws:iam::" + authtest.AWSAccount + ":*"}, "ServerIDHeaderValue": "prod",
		"STSEndpoint": endpoint, "IAMEndpoint": endpoint, "EnableIAMEntityDetails": true, "IAMEntityTags": []string{"service"},
	}))
	a.MustRun("acl", "binding-rule", "create", "-method", "aws", "-bind-name", "${entity_tags.service}", "-selector", `entity_path == "/apps/"`)
	a.MustRun("login", "-method", "aws", "-token-sink-file", sink, "-aws-auto-bearer-token", "-aws-include-entity", "-aws-sts-endpoint", endpoint,
		"-aws-server-id-header-value", "prod", "-aws-access-key-id", authtest.AWSKeyID, "-aws-secret-access-key", authtest.AWSSecret)
	require.Equal(t, "billing", tokenInSink(t, a, sink).ServiceIdentities[0].ServiceName)
}

func loginsSurviveARestore(t *testing.T, c *harness.Cluster, issuer *authtest.Issuer) {
	a, backup, bearer := c.Clients[0], filepath.Join(t.TempDir(), "backup.snap"), issuer.Sign(jsonObject{"svc": "web"})
	token := logIn(t, a, "jobs", bearer)
	a.MustRun("snapshot", "save", backup)
	expectRun(t, a, 0, `"Name":"jobs".*"JWKSURL".*"Type":"ACLAuthMethod"`, "snapshot", "decode", backup)
	a.MustRun("acl", "auth-method", "delete", "-name", "jobs")
	a.MustRun("snapshot", "restore", backup)
	awaitAs(t, a, token.SecretID, "POST /v1/acl/logout", "200")
	logIn(t, a, "jobs", bearer)
}

// dc2 copies tokens from dc1, and dc3 does not.
func TestLoginAcrossDatacenters(t *testing.T) {
	t.Parallel()
	primary := closedCluster(t, 1, 0, rootEverywhere).Start().Servers[0]
	secondary := func(name string, copiesTokens bool) *harness.Agent {
		return closedCluster(t, 1, 0, joinWAN(primary), withTokens(harness.Config{"replication": rootToken}),
			harness.Config{"datacenter": name, "primary_datacenter": "dc1", "retry_interval_wan": "250ms"},
			harness.Config{"acl": harness.Config{"enable_token_replication": copiesTokens}},
		).Start().Servers[0]
	}
	copier, borrower := secondary("dc2", true), secondary("dc3", false)
	issuer := authtest.NewIssuer(t)
	bearer := issuer.Sign(jsonObject{"svc": "web"})
	putLoginMethod(t, borrower, "global", issuer, func(m *api.ACLAuthMethod) { m.TokenLocality = "global" })
	primary.MustRun("acl", "binding-rule", "create", "-method", "global", "-bind-type", "node", "-bind-name", "host")
	putLoginMethod(t, copier, "local", issuer)

	for datacenter, a := range map[string]*harness.Agent{"dc2": copier, "dc3": borrower} {
		token := logIn(t, a, "global", bearer)
		require.Equal(t, datacenter, token.NodeIdentities[0].Datacenter)
		for _, anywhere := range []*harness.Agent{a, primary, copier, borrower} {
			expectAs(t, anywhere, token.SecretID, "GET /v1/acl/token/self?stale", "200")
		}
		expectAs(t, a, token.SecretID, "POST /v1/acl/logout", "200")
		expectAs(t, primary, token.SecretID, "GET /v1/acl/token/self", "403")
		awaitAs(t, a, rootToken, "GET /v1/acl/binding-rules?authmethod=local", `200 \[\{`)
	}
	require.ErrorContains(t, errorOf(tryToLogIn(borrower, "local", bearer)), "acl.enable_token_replication")
	local := logIn(t, copier, "local", bearer)
	expectAs(t, primary, local.SecretID, "GET /v1/acl/token/self", "403")

	primary.Pause()
	expectAs(t, copier, logIn(t, copier, "local", bearer).SecretID, "POST /v1/acl/logout", "200")
	primary.Resume()
	awaitRun(t, primary, "deleted", "acl", "auth-method", "delete", "-name", "local")
	awaitAs(t, copier, local.SecretID, "GET /v1/acl/token/self", "403")
}
