//go:build browser

package browser

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func register(t *testing.T, a *harness.Agent, name, id string, port int, status, output string, tags ...string) {
	agent := a.Client().Agent()
	require.NoError(t, agent.ServiceRegister(&api.AgentServiceRegistration{
		Name: name, ID: id, Port: port, Tags: tags, Meta: map[string]string{"team": "storefront", "release": "2.14.0"},
		Check: &api.AgentServiceCheck{CheckID: id, Name: "Heartbeat", TTL: "1h"},
	}))
	require.NoError(t, agent.UpdateTTL(id, output, status))
}

// One cluster, from good health to a lost quorum and a lost agent.
func TestAnIncident(t *testing.T) {
	c := harness.NewCluster(t, 3, 2, quick, harness.Config{"autopilot": harness.Config{"min_quorum": 3}})
	c.Clients[1].Configure(harness.Config{"advertise_reconnect_timeout": "30m", "node_meta": harness.Config{"rack": "b2"}})
	c.Start()
	harness.New(t, "replica1", quick, c.Join(), harness.Config{"server": true, "read_replica": true}).Start()
	viewer, other := c.Clients[0], c.Clients[1]
	for i, a := range c.Agents() {
		register(t, a, "web", fmt.Sprint("web-", i+1), 8080, api.HealthPassing, "200 OK", "v2", "public")
	}
	register(t, viewer, "postgres", "postgres", 5432, api.HealthPassing, "accepting connections", "primary")
	register(t, viewer, "search", "search-1", 9200, api.HealthPassing, "green")
	register(t, other, "search", "search-2", 9200, api.HealthWarning, "yellow: 3 shards are unassigned")
	b := newTab(t, viewer)

	b.open("/")
	b.sees("The servers of dc1 are healthy Checks are failing on 1 node and 1 instance.", "survives 1 failure", "read replica · in step", "leader", "Recent history")
	b.picture("overview")

	b.press("gs")
	b.sees("4 services", "5 passing")
	require.NoError(t, viewer.Client().Agent().UpdateTTL("web-4", "GET /health: 503 Service Unavailable\nupstream timed out", api.HealthCritical))
	b.sees("4 passing 1 critical")
	b.picture("services")
	b.search("PUBLIC")
	b.sees("web", "!postgres")
	b.finds("location.search", "?q=PUBLIC")
	b.press(kb.ArrowDown + kb.Enter)
	b.sees("web-1", "web-4")
	b.picture("service")
	b.click("critical")
	b.do("reload", chromedp.Reload())
	b.sees("web-4", "!web-1")
	b.click("web-4")
	b.sees("503 Service Unavailable", "storefront")
	b.picture("instance")
	b.eval("history.back()")
	b.sees("5 instances", "!web-1")

	b.open("/ui/dc1/nodes/client2")
	b.sees("b2", "3 shards are unassigned")
	instance := b.another()
	instance.open("/ui/dc1/services/search?node=client2&id=search-2")
	instance.sees("Node client2")
	other.Restart(harness.Config{"node_name": "worker7"})
	b.sees("worker7", "Former names client2")
	instance.sees("Node worker7")
	instance.open("/ui/dc1/nodes/client2")
	instance.sees("This node was renamed")
	instance.click("worker7")
	instance.finds("location.pathname", b.eval("location.pathname"))
	instance.open("/ui/dc1/nodes/server3")
	other.Kill()
	b.sees("Failed for", "reaped in 29m", "the last that it reported")
	b.picture("node")
	b.click("Overview")
	b.sees("worker7 is not answering", "!nothing wrong", "!None failing")
	b.press("gn")
	b.sees("worker7 failed", "replica1 server")
	b.picture("nodes")
	b.click("worker7")
	b.confirm("Prune now")
	b.sees("5 nodes")
	b.press("gh")
	b.sees("worker7 removed")
	b.picture("history")

	b.open("/ui/")
	c.Servers[2].Kill()
	b.sees("One more failure would lose the quorum: server3 is down", "survives no failure", "failed server3")
	b.picture("overview-at-risk")
	instance.sees("autopilot removes it", "!reaped in")
	instance.timeUntil("a lost quorum shows", c.Servers[1].Kill, "The cluster has no leader")
	b.sees("The quorum is lost", "muster operator raft recover", "No leader", "What you see was current")
	b.picture("overview-no-quorum")
	b.press("gs")
	b.sees("The cluster has no leader", "postgres")

	viewer.Kill()
	b.sees("Disconnected", "postgres")
	b.picture("disconnected")
	viewer.Start()
	b.sees("!Disconnected", "postgres")
}

func TestTenThousandInstancesInAnotherDatacenter(t *testing.T) {
	t.Parallel()
	near := harness.StartServer(t, quick, harness.Config{"ui_config": harness.Config{"content_path": "/console/"}})
	far := harness.StartServer(t, harness.Config{"datacenter": "dc2", "log_level": "warn", "retry_join_wan": []string{near.WANAddr()}})
	var ops api.TxnOps
	for n := range 2000 {
		node := fmt.Sprintf("node-%04d", n)
		ops = append(ops, &api.TxnOp{Node: &api.NodeTxnOp{Verb: api.NodeSet, Node: api.Node{ID: fmt.Sprintf("00000000-0000-4000-8000-%012d", n+1), Node: node, Address: "10.0.0.1"}}})
		for i := range 5 {
			service := api.AgentService{ID: fmt.Sprint("web-", n*5+i), Service: "web", Port: 80}
			ops = append(ops, &api.TxnOp{Service: &api.ServiceTxnOp{Verb: api.ServiceSet, Node: node, Service: service}})
		}
	}
	for batch := range slices.Chunk(ops, 60) {
		ok, reply, _, err := far.Client().Txn().Txn(batch, nil)
		require.True(t, ok, "%v %v", err, reply)
	}
	awaitDatacenters(t, near, 2)
	b := newTab(t, near)

	b.open("/console/dc1/services")
	b.sees("1 service", "dc2")
	b.do("choose dc2", chromedp.Focus(chromedp.CSS("select")), chromedp.KeyEvent(kb.ArrowDown))
	b.sees("10,000 passing")
	b.click("web")
	b.sees("1–100 of 10,000")
	b.finds("document.querySelectorAll('tbody tr').length", "100")
	b.click("Next")
	b.sees("101–200 of 10,000")
	b.search("web-9999")
	b.sees("node-1999", "!node-0000")

	// An update leaves the search, and the keyboard, where they were.
	_, err := far.Client().Catalog().Register(&api.CatalogRegistration{
		Node: "node-1999", SkipNodeUpdate: true, Check: &api.AgentCheck{Name: "Disk full", Status: api.HealthCritical},
	}, nil)
	require.NoError(t, err)
	b.sees("Disk full")
	b.finds("document.activeElement.value", "web-9999")

	for _, page := range []string{"services/web", "services", "nodes"} {
		b.logLoadTime("/console/dc2/" + page)
	}
	b.open("/console/dc2")
	b.sees("The servers of dc2 are healthy", "2,001")
	b.open("/console/dc3/nodes")
	b.sees("No path to datacenter")
	b.open("/console/dc1/nothing")
	b.sees("There is no such page")
}

func awaitDatacenters(t *testing.T, a *harness.Agent, want int) {
	testutil.Eventually(t, func() error {
		if names, err := a.Client().Catalog().Datacenters(); len(names) != want {
			return fmt.Errorf("datacenters: %v, %w", names, err)
		}
		return nil
	})
}
