package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestAServiceThatDiedWithItsAgentIsNotOfferedAgain(t *testing.T) {
	t.Parallel()
	var hung atomic.Bool
	revived := make(chan struct{})
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if hung.Load() {
			select {
			case <-revived:
			case <-r.Context().Done():
			}
		}
	}))
	t.Cleanup(web.Close)
	cluster := harness.NewCluster(t, 1, 1)
	host, server := cluster.Clients[0], cluster.Servers[0]
	host.Configure(harness.Config{"services": []harness.Config{
		{"name": "web", "check": harness.Config{"http": web.URL, "interval": "1s", "timeout": "1h"}},
		{"name": "db", "check": harness.Config{"ttl": "1h"}},
	}})
	cluster.Start()
	expectAs(t, host, "", "PUT /v1/agent/check/pass/service:db", "200")
	awaitAs(t, server, "", "GET /v1/health/service/web?passing", `200 \[{`)

	host.Kill()
	hung.Store(true)
	awaitAs(t, server, "", "GET /v1/health/state/critical", "200 .*serfHealth")
	host.Launch()
	// Every version of the answer is read, until the TTL shows that the agent has synced.
	var index uint64
	for askAs(server, "", "GET /v1/health/service/db?passing", "") == "200 []" {
		offered, meta, err := server.Client().Health().Service("web", "", true, &api.QueryOptions{WaitIndex: index, WaitTime: time.Second / 10})
		must(t, err)
		if index = meta.LastIndex; len(offered) > 0 || !host.Running() {
			t.Fatalf("offered: %v; the agent runs: %v", offered, host.Running())
		}
	}
	expectAs(t, server, "", "GET /v1/health/service/web?passing", `200 \[\]`)
	close(revived)
	awaitAs(t, server, "", "GET /v1/health/service/web?passing", `200 \[{`)
}

// The agent has no token, so it cannot see in the catalog that its results were withheld.
func TestANodeThatWasCutOffOffersOnlyWhatItReportsAgain(t *testing.T) {
	t.Parallel()
	const root = "11111111-1111-4111-8111-111111111111"
	cluster := harness.NewCluster(t, 1, 1)
	host, server := cluster.Clients[0], cluster.Servers[0]
	server.Token, host.Token = root, root
	server.Configure(harness.Config{"acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": root},
	}})
	host.Configure(harness.Config{"acl": harness.Config{"enabled": true, "default_policy": "deny"}})
	cluster.Start()
	for name, ttl := range map[string]string{"web": "3s", "db": "1h"} {
		must(t, host.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
			Name: name, Check: &api.AgentServiceCheck{TTL: ttl, Status: api.HealthPassing},
		}))
	}
	awaitAs(t, server, root, "GET /v1/health/service/db?passing", `200 \[{`)
	expectAs(t, host, root, "PUT /v1/agent/check/pass/service:web", "200")
	expired := time.After(3 * time.Second)

	host.Pause()
	awaitAs(t, server, root, "GET /v1/health/state/critical", "200 .*serfHealth")
	<-expired
	host.Resume()
	testutil.Eventually(t, func() error {
		expectAs(t, server, root, "GET /v1/health/service/web?passing", `200 \[\]`)
		if askAs(server, root, "GET /v1/health/service/db?passing", "") == "200 []" {
			return errors.New("db is not offered again")
		}
		return nil
	})
}

func TestAFailureIsReportedAfterItsServicesTokenIsDeleted(t *testing.T) {
	t.Parallel()
	const root = "11111111-1111-4111-8111-111111111111"
	a := harness.New(t, "secured", harness.Config{"server": true, "bootstrap_expect": 1, "acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": root},
	}})
	a.Token = root
	a.Start()
	create := func(wanted *api.ACLToken) (token *api.ACLToken) {
		testutil.Eventually(t, func() (err error) {
			token, _, err = a.Client().ACL().TokenCreate(wanted, nil)
			return err
		})
		return token
	}
	node := create(&api.ACLToken{NodeIdentities: []*api.ACLNodeIdentity{{NodeName: a.Name(), Datacenter: "dc1"}}})
	web := create(&api.ACLToken{ServiceIdentities: []*api.ACLServiceIdentity{{ServiceName: "web"}}})
	a.MustRun("acl", "set-agent-token", "agent", node.SecretID)
	must(t, a.ClientAs(web.SecretID).Agent().ServiceRegister(&api.AgentServiceRegistration{
		Name: "web", Check: &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing},
	}))
	awaitAs(t, a, root, "GET /v1/health/service/web?passing", `200 \[{`)

	expectAs(t, a, root, "DELETE /v1/acl/token/"+web.AccessorID, "200")
	expectAs(t, a, root, "PUT /v1/agent/check/fail/service:web", "200")
	awaitAs(t, a, root, "GET /v1/health/checks/web", `200 .*"Status":"critical"`)
	expectAs(t, a, root, "PUT /v1/agent/check/pass/service:web", "200")
	awaitAs(t, a, root, "GET /v1/health/service/web?passing", `200 \[{`)
}

func TestDefinitionsMeanWhatTheySay(t *testing.T) {
	t.Parallel()
	a := harness.StartServer(t)
	a.WaitHealthy(a.Name())
	const register, catalog, external = "PUT /v1/agent/service/register", "PUT /v1/catalog/register", `{"Node":"x","Address":"192.0.2.1",`
	const ports = `"Ports":[{"Name":"admin","Port":9090},{"Name":"http","Port":8080,"Default":true}]`
	tags := `"Tags":[` + strings.Repeat(`"t",`, 4999) + `"t"]`
	empties := `"Checks":[` + strings.Repeat(`{},`, 329_999) + `{}]}`
	for _, step := range [][3]string{
		{register, `{"Name":"web","Weights":{"Passing":5},` + ports + `}`, "200"},
		{"GET /v1/agent/service/web", "", `"Port":8080,"Ports"`},
		{"GET /v1/agent/service/web", "", `"Weights":{"Passing":5,"Warning":1}`},
		{catalog, external + `"Service":{"Service":"db","Weights":{"Warning":2},` + ports + `}}`, "200"},
		{"GET /v1/catalog/service/db", "", `"ServicePort":8080`},
		{"GET /v1/catalog/node/x", "", `"Port":8080,"Ports"`},
		{"GET /v1/health/service/db?filter=Service.Port==8080", "", `"Weights":{"Passing":1,"Warning":2}`},
		{"PUT /v1/txn", `[{"Service":{"Verb":"set","Node":"x","Service":{"Service":"q","Weights":{"Passing":3,"Warning":0}}}}]`, `{"Passing":3,"Warning":0}`},

		{register, `{"Name":"a","Check":{"CheckID":"c","TTL":"1h"}}`, "200"},
		{register, `{"Name":"b","Check":{"CheckID":"c","TTL":"1h"}}`, `400 check ID "c" belongs to service "a"`},
		{catalog, external + `"Check":{"CheckID":"c","ServiceID":"db"}}`, "200"},
		{catalog, external + `"Check":{"CheckID":"c","ServiceID":"q"}}`, `400 check ID "c" belongs to service "db"`},
		{"PUT /v1/txn", `[{"Check":{"Verb":"set","Check":{"Node":"x","CheckID":"c","ServiceID":"q"}}}]`, "belongs to service"},

		{register, `{"Name":"big",` + tags + `}`, `400 service "big" would have 5000 tags`},
		{catalog, external + `"Service":{"Service":"big",` + tags + `}}`, `400 service "big" would have 5000 tags`},
		{"PUT /v1/txn", `[{"Service":{"Verb":"set","Node":"x","Service":{"Service":"big",` + tags + `}}}]`, "5000 tags"},
		{register, `{"Name":"big",` + empties, "too many entries"},
		{catalog, external + empties, "too many entries"},

		{register, `{"Name":"s","Check":{"HTTP":"` + strings.Replace(a.URL(), "//", "//me:hunter2@", 1) + `/v1/none?key=hunter3","Interval":"1s"}}`, "200"},
	} {
		if got := askAs(a, "", step[0], step[1]); !strings.Contains(got, step[2]) {
			t.Errorf("%s %.100s: got %.300s, want %s", step[0], step[1], got, step[2])
		}
	}
	awaitAs(t, a, "", "GET /v1/health/checks/s", "200 .*/v1/none: 404")
	a.WaitLog("check is now critical.*/v1/none: 404")
	if seen := askAs(a, "", "GET /v1/health/checks/s", "") + a.Log(); strings.Contains(seen, "hunter") {
		t.Errorf("a secret is in %s", seen)
	}
}

func TestOverriddenTagsOutliveAStopAndStart(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 1, 1)
	host, server := cluster.Clients[0], cluster.Servers[0]
	host.Configure(harness.Config{"service": harness.Config{"name": "db", "tags": []string{"replica"}, "enable_tag_override": true}})
	cluster.Start()
	awaitAs(t, server, "", "GET /v1/catalog/service/db", "200 .*replica")
	retag := fmt.Sprintf(`{"Node":%q,"SkipNodeUpdate":true,"Service":{"Service":"db","Tags":["primary"],"EnableTagOverride":true}}`, host.Name())
	if got := askAs(server, "", "PUT /v1/catalog/register", retag); !strings.HasPrefix(got, "200") {
		t.Fatal(got)
	}
	host.Stop()
	awaitAs(t, server, "", "GET /v1/catalog/service/db", `200 \[\]`)
	host.Start()
	awaitAs(t, server, "", "GET /v1/catalog/service/db", "200 .*primary")
}

func TestAnAgentStartsWithFilesThatConsulStartsWith(t *testing.T) {
	t.Parallel()
	check := func(status string) harness.Config {
		return harness.Config{"id": "health", "ttl": "1h", "status": status}
	}
	a := harness.New(t, "lenient", harness.Config{
		"http_config": harness.Config{"write_timeout": "15m"},
		"limits":      harness.Config{"rpc_max_burst": -1},
		"key_file":    "none.pem",
		"retry_join":  []string{"provider=none"},
		"check":       harness.Config{"name": "late", "service_id": "gone", "ttl": "1h"},
		"services":    []harness.Config{{"name": "consul"}, {"name": "dead", "check": check("failing")}, {"name": "live", "check": check("passing")}},
	}).Start()
	for _, warning := range []string{"key_file have no effect", "unknown provider", "no such service", "belongs to the servers", "starts as critical", "is used by both"} {
		a.WaitLog(warning)
	}
	expectAs(t, a, "", "GET /v1/agent/health/service/name/dead", "503")
	expectAs(t, a, "", "GET /v1/agent/health/service/name/live", "200")
}
