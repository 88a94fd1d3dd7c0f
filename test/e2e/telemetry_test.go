package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/plan"
	"muster/internal/security/authmethod/authtest"
	"muster/test/harness"
)

// Every metric that the manual lists, or that an alert rests on, comes out of a real leader or its follower.
func TestPromisedMetricsAreScraped(t *testing.T) {
	t.Parallel()
	cert := harness.NewAuthority(t).Issue("-server")
	c := closedCluster(t, 2, 0, rootEverywhere, aclSettings(harness.Config{"default_policy": "allow"}), harness.Config{
		"telemetry": harness.Config{"prometheus_retention_time": "1h", "disable_hostname": true},
		"tls":       harness.Config{"https": harness.Config{"cert_file": cert.CertFile, "key_file": cert.KeyFile}},
	})
	grpcAddresses := map[*harness.Agent]string{}
	for _, a := range c.Servers {
		grpcAddresses[a], _ = a.ServeGRPC()
	}
	leader := c.Start().Leader()
	useEverything(t, leader)
	useLoginAndTheMesh(t, leader, grpcAddresses[leader])
	leader.Configure(harness.Config{"no_such_key": true})
	require.NotZero(t, leader.Run("reload").Code)

	var promised []string
	for _, file := range []string{"../../docs/telemetry.md", "../../packaging/alerts.yml"} {
		text, err := os.ReadFile(file)
		must(t, err)
		promised = append(promised, regexp.MustCompile(`\bconsul_\w+`).FindAllString(string(text), -1)...)
	}
	require.Contains(t, promised, "consul_autopilot_healthy")
	scrape := func(a *harness.Agent) string { return askAs(a, "", "GET /v1/agent/metrics?format=prometheus", "") }
	testutil.Eventually(t, func() error {
		ofLeader, ofBoth := scrape(c.Leader()), scrape(c.Servers[0])+scrape(c.Servers[1])
		missing := slices.DeleteFunc(slices.Clone(promised), func(name string) bool { return strings.Contains(ofBoth, "# TYPE "+name+" ") })
		for _, line := range []string{"consul_server_isLeader 1", "consul_autopilot_healthy 1", `consul_members_servers{datacenter="dc1"} 2`, "consul_lifecycle_reaped 0"} {
			if !strings.Contains(ofLeader, "\n"+line+"\n") {
				missing = append(missing, line)
			}
		}
		// Dashboards add the servers up, so a follower must not repeat the leader's figure.
		for _, line := range []string{"consul_server_isLeader 0", "consul_session_ttl_active 0", "consul_session_ttl_active 1"} {
			if !strings.Contains(ofBoth, "\n"+line+"\n") {
				missing = append(missing, line)
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("the scrape lacks %q", missing)
		}
		return nil
	})
}

func useEverything(t *testing.T, a *harness.Agent) {
	check := func(_ any, err error) { must(t, err) }
	client := a.Client()
	grant(t, a, "")
	awaitLeaf(t, a, "web", 0)
	check(client.KV().Put(&api.KVPair{Key: "k"}, nil))
	check(client.Catalog().Register(&api.CatalogRegistration{Node: "n", Address: "192.0.2.1"}, nil))
	check(client.Catalog().Deregister(&api.CatalogDeregistration{Node: "n"}, nil))
	check(a.Lookup("consul.service.consul", dns.TypeA))
	check(a.Lookup("1.0.0.127.in-addr.arpa", dns.TypePTR))
	for _, verb := range []api.KVOp{api.KVSet, api.KVGet} {
		_, _, _, err := client.KV().Txn(api.KVTxnOps{{Verb: verb, Key: "k"}}, nil)
		must(t, err)
	}
	session, _, err := client.Session().Create(&api.SessionEntry{TTL: "1h"}, nil)
	must(t, err)
	_, _, err = client.Session().Renew(session, nil)
	must(t, err)
}

func useLoginAndTheMesh(t *testing.T, a *harness.Agent, grpcAddress string) {
	client, issuer := a.Client(), authtest.NewIssuer(t)
	putLoginMethod(t, a, "workloads", issuer)
	token := logIn(t, a, "workloads", issuer.Sign(jsonObject{"svc": "web"}))
	must(t, errorOf(a.ClientAs(token.SecretID).ACL().Logout(nil)))
	require.Error(t, errorOf(tryToLogIn(a, "workloads", "forged")))
	must(t, errorOf(queryOverGRPC(t.Context(), dialGRPC(t, grpcAddress, nil), "consul.service.consul.")))

	must(t, errorOf2(client.ConfigEntries().Set(&api.ServiceConfigEntry{Kind: api.ServiceDefaults, Name: "web"}, nil)))
	must(t, errorOf(client.ConfigEntries().Delete(api.ServiceDefaults, "web", nil)))
	a.MustRun("intention", "create", "-allow", "web", "db")
	sidecar := &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{}}
	must(t, client.Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "web", Port: 80, Connect: sidecar}))
	readPlans(t, a, a.Token, plan.Request{SidecarFor: "web"}).next()
	putPeering(t, a)
}

func TestShellCompletion(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{"muster doc": "doctor\n", "muster operator hi": "history\n", "muster doctor -fo": "-format\n"} {
		cmd := harness.Command(t)
		cmd.Env = append(cmd.Env, "COMP_LINE="+line)
		require.Equal(t, want, harness.Run(t, cmd).Stdout, line)
	}
}
