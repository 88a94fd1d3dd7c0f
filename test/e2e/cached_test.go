package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// awaitCached waits for a GET with a Cache-Control header to give a status and an
// X-Cache, such as "200 HIT", and returns its headers.
func awaitCached(t *testing.T, a *harness.Agent, token, path, control, want string) (header http.Header) {
	t.Helper()
	testutil.Eventually(t, func() error {
		request, err := http.NewRequest(http.MethodGet, a.URL()+path, nil)
		must(t, err)
		request.Header.Set("X-Consul-Token", token)
		request.Header.Set("Cache-Control", control)
		response, err := (&http.Client{Timeout: testutil.Patience}).Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		header = response.Header
		if got := strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", header.Get("X-Cache"))); got != want {
			return fmt.Errorf("%s with %q: got %s, want %s", path, control, got, want)
		}
		return nil
	})
	return header
}

func awaitRcode(t *testing.T, a *harness.Agent, name string, want int) {
	t.Helper()
	testutil.Eventually(t, func() error {
		reply, err := a.Lookup(name, dns.TypeA)
		if err == nil && reply.Rcode != want {
			return fmt.Errorf("want %s, got\n%v", dns.RcodeToString[want], reply)
		}
		return err
	})
}

func TestCopiesEndWithTheirSourceAndOutlastTheServers(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 1, 1,
		withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken, "dns": rootToken}),
		harness.Config{"performance": harness.Config{"rpc_hold_timeout": "500ms"}},
	).Start()
	server, client := c.Servers[0], c.Clients[0]
	for _, name := range []string{"web", "doomed"} {
		_, err := server.Client().Catalog().Register(&api.CatalogRegistration{Node: name, Address: "10.0.0.1", Service: &api.AgentService{Service: name}}, nil)
		must(t, err)
	}
	doomed, stored := grant(t, server, readEverything), grant(t, server, readEverything)
	ids := map[string]string{}
	for name, token := range map[string]string{"site": "", "doomed": "", "opened": stored.SecretID} {
		id, _, err := server.Client().PreparedQuery().Create(&api.PreparedQueryDefinition{Name: name, Token: token, Service: api.ServiceQuery{Service: "web"}}, nil)
		must(t, err)
		ids[name] = id
	}

	const longLived = "max-age=3600, stale-if-error=3600"
	execute := func(name string) string { return "/v1/query/" + name + "/execute?cached" }
	ending := []struct{ token, path, end string }{
		{doomed.SecretID, execute("site"), "403"}, {"", execute("opened"), "403"}, {rootToken, execute("doomed"), "404"},
	}
	for _, read := range ending {
		awaitCached(t, client, read.token, read.path, longLived, "200 HIT")
	}
	doomedNames := []string{"doomed.service.consul", "doomed.node.consul", "doomed.query.consul"}
	for _, name := range append(doomedNames, "web.service.consul", "site.query.consul") {
		waitFirstAddress(t, client, name, "10.0.0.1")
	}
	revoke(t, server, doomed)
	revoke(t, server, stored)
	_, err := server.Client().PreparedQuery().Delete(ids["doomed"], nil)
	must(t, err)
	_, err = server.Client().Catalog().Deregister(&api.CatalogDeregistration{Node: "doomed"}, nil)
	must(t, err)
	for _, read := range ending {
		awaitCached(t, client, read.token, read.path, longLived, read.end)
	}
	for _, name := range doomedNames {
		awaitRcode(t, client, name, dns.RcodeNameError)
	}

	const health, datacenters = "/v1/health/service/web?cached", "/v1/catalog/datacenters?cached"
	for _, path := range []string{health, health + "&stale", datacenters, execute("site")} {
		awaitCached(t, client, rootToken, path, "", "200 HIT")
	}
	awaitCached(t, client, rootToken, datacenters, "must-revalidate", "200 MISS")

	// A frozen server is silent, as one behind a cut link is.
	server.Pause()
	frozen := time.Now()
	testutil.Eventually(t, func() error {
		least := time.Since(frozen) - time.Second // for bytes that were on their way
		header := awaitCached(t, client, rootToken, health+"&stale", "", "200 HIT")
		contact, _ := strconv.ParseInt(header.Get("X-Consul-LastContact"), 10, 64)
		if contact < least.Milliseconds() {
			t.Fatalf("LastContact is %d ms, after a silence of at least %v", contact, least)
		}
		if header.Get("Age") == "0" {
			return errors.New("the copy has no age yet")
		}
		return nil
	})
	expectAs(t, client, rootToken, "GET "+health+"&max_stale=1s", "500")
	server.Kill()

	awaitCached(t, client, rootToken, health, "max-age=1", "200 HIT")
	for _, path := range []string{datacenters, execute("site")} {
		for control, want := range map[string]string{
			"": "200 HIT", "must-revalidate, stale-if-error=600": "200 HIT", "max-age=1 stale-if-error=600": "200 HIT",
			"must-revalidate": "500", "max-age=1": "500",
		} {
			awaitCached(t, client, rootToken, path, control, want)
		}
	}
	for _, read := range ending {
		awaitCached(t, client, read.token, read.path, longLived, "500")
	}
	waitFirstAddress(t, client, "web.service.consul", "10.0.0.1")
	waitFirstAddress(t, client, "site.query.consul", "10.0.0.1")
	awaitRcode(t, client, "doomed.service.consul", dns.RcodeNameError)
	awaitRcode(t, client, "doomed.query.consul", dns.RcodeServerFailure)
}

func TestAStalledSecondaryRefusesDeletedTokens(t *testing.T) {
	t.Parallel()
	primary := closedCluster(t, 1, 0, withTokens(harness.Config{"initial_management": rootToken})).Start().Servers[0]
	replication := grant(t, primary, `acl = "write"`)
	c := closedCluster(t, 1, 1,
		harness.Config{"datacenter": "dc2", "primary_datacenter": "dc1", "acl": harness.Config{"enable_token_replication": true}},
		withTokens(harness.Config{"replication": replication.SecretID, "agent": rootToken}),
	)
	server, client := c.Servers[0], c.Clients[0]
	server.Configure(joinWAN(primary), harness.Config{"retry_interval_wan": "250ms"})
	c.Start()
	kept, doomed := grant(t, primary, readEverything), grant(t, primary, readEverything)
	awaitAs(t, server, rootToken, "GET /v1/acl/token/"+doomed.AccessorID, "200")
	reads := []string{"GET /v1/catalog/nodes", "GET /v1/catalog/nodes?cached", "GET /v1/agent/self"}
	for _, read := range reads {
		awaitAs(t, client, doomed.SecretID, read, "200")
	}
	awaitRefusal := blockAs(t, client, doomed.SecretID, "/v1/kv/a?")

	revoke(t, primary, replication)
	revoke(t, primary, doomed)
	awaitRefusal()
	for _, read := range reads {
		awaitAs(t, client, doomed.SecretID, read, "403")
		awaitAs(t, client, kept.SecretID, read, "200")
	}
	expectAs(t, server, rootToken, "GET /v1/acl/token/"+doomed.AccessorID, "200") // the copy still has it
	awaitAs(t, client, rootToken, "GET /v1/operator/doctor", `200 .*"acl-replication-stalled"`)

	primary.Kill()
	server.Restart()
	awaitAs(t, server, doomed.SecretID, reads[0], "403 .*cannot be checked")

	primary.Restart()
	primary.WaitLeader()
	server.Restart(withTokens(harness.Config{"replication": rootToken}))
	server.WaitLog("ACL replication has caught up")
	awaitAs(t, server, rootToken, "GET /v1/acl/token/"+doomed.AccessorID, "404")
	primary.Kill()
	expectAs(t, server, kept.SecretID, reads[0], "200")
}

func TestARetiredDatacenterGoesFromEveryCopy(t *testing.T) {
	t.Parallel()
	dc1, dc2 := newDatacenter(t, "dc1", 1, 1).Start(), newDatacenter(t, "dc2", 1, 0)
	far, client := dc2.Servers[0], dc1.Clients[0]
	far.Configure(joinWAN(dc1.Servers...))
	dc2.Start()
	placeWeb(t, client.Client(), 2, api.HealthPassing)
	_, _, err := client.Client().PreparedQuery().Create(&api.PreparedQueryDefinition{
		Name: "site", Service: api.ServiceQuery{Service: "web", Failover: api.QueryFailoverOptions{NearestN: 1}},
	}, nil)
	must(t, err)
	names := []string{"web.service.dc2.consul", "host.node.dc2.consul", "site.query.consul"}
	for _, name := range names {
		waitFirstAddress(t, client, name, "198.51.100.2")
	}
	reads := map[string]string{
		"GET /v1/health/service/web?cached&dc=dc2": "500 No path to datacenter",
		"GET /v1/catalog/datacenters?cached":       `200 \["dc1"\]`,
		"GET /v1/query/site/execute?cached":        `200 .*"Nodes":\[\]`,
	}
	for read := range reads {
		awaitAs(t, client, "", read, `200 .*"dc2"`)
	}

	far.MustRun("leave")
	for read, want := range reads {
		awaitAs(t, client, "", read, want)
	}
	for _, name := range names {
		awaitRcode(t, client, name, dns.RcodeNameError)
	}
}
