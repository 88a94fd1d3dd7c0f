package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// Every secret in these tests starts alike, so that one search finds a leak of any.
const (
	secretMark    = "5ec2e700-"
	rootToken     = secretMark + "0000-4000-8000-000000000001"
	recoveryToken = secretMark + "0000-4000-8000-000000000002"
)

// closedCluster prepares agents with ACLs on, which the harness asks as root.
func closedCluster(t *testing.T, servers, clients int, changes ...harness.Config) *harness.Cluster {
	c := harness.NewCluster(t, servers, clients, harness.Config{"acl": harness.Config{"enabled": true, "default_policy": "deny"}})
	for _, a := range c.Agents() {
		a.Token = rootToken
		a.Configure(changes...)
	}
	return c
}

func withTokens(tokens harness.Config) harness.Config {
	return harness.Config{"acl": harness.Config{"tokens": tokens}}
}

// grant makes a token that has one new policy.
func grant(t *testing.T, a *harness.Agent, rules string, changes ...func(*api.ACLToken)) *api.ACLToken {
	t.Helper()
	id := uuid.NewString()
	policy, _, err := a.Client().ACL().PolicyCreate(&api.ACLPolicy{Name: "p" + id[:8], Rules: rules}, nil)
	must(t, err)
	token := &api.ACLToken{SecretID: secretMark + id[len(secretMark):], Policies: []*api.ACLLink{{ID: policy.ID}}}
	for _, change := range changes {
		change(token)
	}
	token, _, err = a.Client().ACL().TokenCreate(token, nil)
	must(t, err)
	return token
}

func revoke(t *testing.T, a *harness.Agent, token *api.ACLToken) {
	t.Helper()
	_, err := a.Client().ACL().TokenDelete(token.AccessorID, nil)
	must(t, err)
}

// blockAs starts a read that nothing but a refusal will end, and returns what awaits that.
func blockAs(t *testing.T, a *harness.Agent, token, path string) (awaitRefusal func()) {
	done := make(chan error, 1)
	go func() { done <- answersAs(a, token, "GET "+path+"index=99999999999999&wait=5m", "403 ACL not found") }()
	return func() {
		t.Helper()
		must(t, <-done)
	}
}

// streamAs opens a stream, and returns what awaits its end.
func streamAs(t *testing.T, a *harness.Agent, token, path string) (awaitEnd func()) {
	response, err := (&http.Client{Timeout: testutil.Patience}).Get(a.URL() + path + "?token=" + token) //nolint:bodyclose // awaitEnd does
	must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s on %s: %s", path, a.Name(), response.Status)
	}
	return func() {
		defer response.Body.Close()
		must(t, errorOf(io.Copy(io.Discard, response.Body)))
	}
}

func expectNoSecrets(t *testing.T, agents ...*harness.Agent) {
	t.Helper()
	for _, a := range agents {
		shown := a.Log()
		if a.Running() {
			shown += askAs(a, rootToken, "GET /v1/agent/self", "")
		}
		for line := range strings.Lines(shown) {
			if strings.Contains(line, secretMark) {
				t.Errorf("%s shows a secret: %s", a.Name(), line)
			}
		}
	}
}

func TestACLs(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 3, 1, withTokens(harness.Config{"agent_recovery": recoveryToken}))
	client := c.Clients[0]
	client.Configure(harness.Config{"acl": harness.Config{"enable_token_persistence": true}})
	for _, a := range c.Agents() {
		a.Launch()
	}
	testutil.Eventually(t, func() error {
		_, _, err := client.ClientAs("").ACL().BootstrapWithToken(rootToken)
		return err
	})
	c.Start()

	for _, story := range []func(*testing.T, *harness.Cluster){
		bootstrapNeedsAReset, treesNeedRightsToAllOfThem, newTokensWorkAtOnce, revocationReachesEverything,
		expiredTokensStopAtOnce, agentsUseTheirOwnTokens, rescueWithoutALeader,
	} {
		story(t, c)
	}
	expectNoSecrets(t, c.Agents()...)
}

func TestACLRoutesSayWhenACLsAreOff(t *testing.T) {
	t.Parallel()
	a := harness.New(t, "open").Start()
	for _, request := range []string{"PUT /v1/acl/bootstrap", "GET /v1/acl/token/self", "PUT /v1/agent/token/agent", "POST /v1/acl/login"} {
		expectAs(t, a, "", request, "401 ACL support disabled")
	}

}

func bootstrapNeedsAReset(t *testing.T, c *harness.Cluster) {
	client := c.Clients[0]
	refusal := askAs(client, "", "PUT /v1/acl/bootstrap", "")
	index := regexp.MustCompile(`^403 .*no longer allowed \(reset index: (\d+)\)`).FindStringSubmatch(refusal)
	if index == nil {
		t.Fatal(refusal)
	}
	reset := func(text string) {
		for _, server := range c.Servers {
			must(t, os.WriteFile(filepath.Join(server.DataDir, "acl-bootstrap-reset"), []byte(text), 0o600))
		}
	}
	reset("1\n")
	expectAs(t, client, "", "PUT /v1/acl/bootstrap", "403")
	reset(index[1] + "\r\n")
	expectAs(t, client, "", "PUT /v1/acl/bootstrap", "200 .*global-management")
	reset(index[1])
	expectAs(t, client, "", "PUT /v1/acl/bootstrap", "403")
}

func treesNeedRightsToAllOfThem(t *testing.T, c *harness.Cluster) {
	client := c.Clients[0]
	expectAs(t, client, rootToken, "PUT /v1/kv/app/open", "200")
	expectAs(t, client, rootToken, "PUT /v1/kv/app/private/a", "200")
	exact := grant(t, client, `key "app/" { policy = "write" }`).SecretID
	most := grant(t, client, `key_prefix "app/" { policy = "write" } key_prefix "app/private/" { policy = "deny" }`).SecretID
	expectAs(t, client, exact, "DELETE /v1/kv/app/?recurse", "403")
	expectAs(t, client, most, "DELETE /v1/kv/app/?recurse", "403")
	expectAs(t, client, rootToken, "GET /v1/kv/app/?keys", `200 \["app/open","app/private/a"\]`)
	expectAs(t, client, "", "GET /v1/kv/app/?keys&token="+most, `200 \["app/open"\]`)
}

// A follower hears of a write after the leader has acknowledged it.
func newTokensWorkAtOnce(t *testing.T, c *harness.Cluster) {
	leader := c.Leader()
	for _, a := range c.Agents() {
		const rules = `key_prefix "" { policy = "read" } agent_prefix "" { policy = "read" }`
		expectAs(t, a, grant(t, leader, rules).SecretID, "GET /v1/kv/app/open?stale", "200")
		expectAs(t, a, grant(t, leader, rules).SecretID, "GET /v1/agent/self", "200")

		// Nor is "not found" remembered.
		secret := secretMark + uuid.NewString()[len(secretMark):]
		expectAs(t, a, secret, "GET /v1/agent/self", "403 ACL not found")
		grant(t, leader, rules, func(token *api.ACLToken) { token.SecretID = secret })
		expectAs(t, a, secret, "GET /v1/agent/self", "200")
	}
}

const readEverything = `key_prefix "" { policy = "read" } agent_prefix "" { policy = "read" }
	node_prefix "" { policy = "read" } service_prefix "" { policy = "read" }`

var cachedReads = []string{"GET /v1/kv/app/open?cached", "GET /v1/kv/app/open?stale", "GET /v1/agent/self"}

func revocationReachesEverything(t *testing.T, c *harness.Cluster) {
	client := c.Clients[0]
	deleted, narrowed := grant(t, client, readEverything), grant(t, client, readEverything)
	must(t, errorOf(client.Client().Agent().UpdateDNSToken(deleted.SecretID, nil)))
	resolves := func(want int) func() error {
		return func() error {
			reply, err := client.Lookup("client1.node.consul", dns.TypeA)
			if err == nil && len(reply.Answer) != want {
				return errors.New(reply.String())
			}
			return err
		}
	}
	testutil.Eventually(t, resolves(1))
	var blocked []func()
	for _, a := range c.Agents() {
		for _, mode := range []string{"", "stale&", "cached&"} {
			blocked = append(blocked, blockAs(t, a, deleted.SecretID, "/v1/kv/app/open?"+mode))
		}
		blocked = append(blocked, streamAs(t, a, deleted.SecretID, "/v1/agent/monitor"))
		for _, read := range cachedReads {
			awaitAs(t, a, deleted.SecretID, read, "200")
			awaitAs(t, a, narrowed.SecretID, read, "200")
		}
	}

	began := time.Now()
	revoke(t, client, deleted)
	_, _, err := client.Client().ACL().PolicyUpdate(&api.ACLPolicy{ID: narrowed.Policies[0].ID, Name: "emptied"}, nil)
	must(t, err)
	for _, awaitRefusal := range blocked {
		awaitRefusal()
	}
	for _, a := range c.Agents() {
		for _, read := range cachedReads {
			awaitAs(t, a, deleted.SecretID, read, "403 ACL not found")
			awaitAs(t, a, narrowed.SecretID, read, "403 Permission denied: token with AccessorID '"+narrowed.AccessorID)
		}
	}
	testutil.Eventually(t, resolves(0))
	t.Log("revoked everywhere after", time.Since(began))
}

func errorOf[T any](_ T, err error) error { return err }

func expiredTokensStopAtOnce(t *testing.T, c *harness.Cluster) {
	client := c.Clients[0]
	var token *api.ACLToken
	// A loaded machine may need a longer life to get the answers cached in time.
	for ttl, cached := time.Second, false; !cached; ttl *= 2 {
		if ttl > testutil.Patience {
			t.Fatal("a token that has not expired is refused")
		}
		token, cached = grant(t, client, readEverything, func(token *api.ACLToken) { token.ExpirationTTL = ttl }), true
		for _, read := range cachedReads {
			cached = cached && answersAs(client, token.SecretID, read, "200") == nil
		}
	}
	awaitRefusal := blockAs(t, client, token.SecretID, "/v1/kv/app/open?")
	time.Sleep(time.Until(*token.ExpirationTime))
	for _, read := range cachedReads {
		expectAs(t, client, token.SecretID, read, "403 ACL not found")
	}
	awaitRefusal()
	awaitAs(t, client, rootToken, "GET /v1/acl/token/"+token.AccessorID, "404 .*ACL not found")
}

func agentsUseTheirOwnTokens(t *testing.T, c *harness.Cluster) {
	client := c.Clients[0]
	// An agent with no token syncs a service under the token that registered it.
	web := client.ClientAs(grant(t, client, `service "web" { policy = "write" }`).SecretID).Agent()
	must(t, web.ServiceRegister(&api.AgentServiceRegistration{Name: "web"}))
	awaitAs(t, client, rootToken, "GET /v1/catalog/service/web", "200 .*client1")
	must(t, web.ServiceDeregister("web"))
	awaitAs(t, client, rootToken, "GET /v1/catalog/service/web", `200 \[\]`)

	// Only who may rescue the cluster may choose the token that can.
	admin := client.ClientAs(grant(t, client, `agent_prefix "" { policy = "write" }`).SecretID).Agent()
	if _, err := admin.UpdateAgentRecoveryACLToken("mine", nil); err == nil || !strings.Contains(err.Error(), "operator:write") {
		t.Errorf("setting the recovery token with agent:write: %v", err)
	}

	expectAs(t, client, "", "GET /v1/kv/app/open", "403 Permission denied: anonymous token")
	must(t, errorOf(admin.UpdateDefaultACLToken(grant(t, client, readEverything).SecretID, nil)))
	expectAs(t, client, "", "GET /v1/kv/app/open", "200")
	if info, err := os.Stat(filepath.Join(client.DataDir, "acl-tokens.json")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the saved tokens: %v, %v", info, err)
	}
	expectNoSecrets(t, client)
	client.Restart()
	awaitAs(t, client, "", "GET /v1/kv/app/open", "200")
}

func rescueWithoutALeader(t *testing.T, c *harness.Cluster) {
	client, survivor := c.Clients[0], c.Servers[0]
	operator, reader := grant(t, client, `operator = "write"`).SecretID, grant(t, client, readEverything).SecretID
	awaitAs(t, survivor, rootToken, "GET /v1/acl/tokens?stale", "200 .*"+reader)
	expectAs(t, client, reader, "DELETE /v1/operator/raft/peer?id=none", "403 .*operator:write")
	expectAs(t, client, recoveryToken, "DELETE /v1/operator/raft/peer?id=none", "(400|404|500) .*none")
	c.Servers[1].Kill()
	c.Servers[2].Kill()
	awaitAs(t, survivor, "", "GET /v1/status/leader", `200 ""`)

	// The survivor's own state decides, also for a client that has never seen the token.
	awaitAs(t, client, reader, "GET /v1/agent/self", "200")
	const rescue = "PUT /v1/agent/force-leave/server1"
	for _, a := range []*harness.Agent{survivor, client} {
		expectAs(t, a, reader, rescue, "403 .*operator:write")
		expectAs(t, a, operator, rescue, "200")
		expectAs(t, a, recoveryToken, rescue, "200")
	}

	expectRun(t, client, 1, "operator:write", "operator", "raft", "recover", "-yes", "-accept-data-loss", "-token", reader)
	testutil.Eventually(t, func() error {
		if result := client.Run("operator", "raft", "recover", "-yes", "-accept-data-loss", "-token", recoveryToken); result.Code != 0 {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
	awaitAs(t, client, reader, "GET /v1/kv/app/open", "200")
	expectAs(t, client, "", "PUT /v1/acl/bootstrap", "403")

	// With no server at all, known tokens go on working, and so does the recovery token.
	survivor.Kill()
	expectAs(t, client, reader, "GET /v1/agent/self", "200")
	expectAs(t, client, recoveryToken, "GET /v1/agent/self", "200")
	expectAs(t, client, recoveryToken, "GET /v1/acl/templated-policies", "403")
	client.Kill()
}
