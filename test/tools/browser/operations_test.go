//go:build browser

package browser

import (
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/test/harness"
)

func TestTheTimelineDrainsAndFindings(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, 2, harness.Config{"ui": true})
	a := c.Clients[0]
	healthy := func() int {
		instances, _, err := a.Client().Health().Service("web", "", true, nil)
		require.NoError(t, err)
		return len(instances)
	}
	register(t, a, "web", "web-1", 80, api.HealthPassing, "200 OK")
	register(t, c.Servers[0], "web", "web-2", 80, api.HealthPassing, "200 OK")
	b := newTab(t, a)

	b.open("/ui/dc1/services/web")
	b.sees("2 passing")
	b.click("Timeline")
	require.NoError(t, a.Client().Agent().UpdateTTL("web-1", "<b>no such host</b>: dbb", api.HealthCritical))
	b.sees("critical Heartbeat web-1 on client1", "so far <b>no such host</b>: dbb", strconv.Itoa(time.Now().Year()))
	b.picture("service-timeline")
	b.click("web-1")
	b.sees("Critical for", "This output is from")
	require.NoError(t, a.Client().Agent().UpdateTTL("web-1", "200 OK again", api.HealthPassing))
	b.sees("Passing for", "200 OK again", "<b>no such host</b>")

	b.click("Drain")
	b.press("bad deploy")
	b.picture("drain")
	b.press(kb.Enter)
	b.sees("web-1 on client1 is drained bad deploy.", "and ends at")
	b.picture("instance-drained")
	require.Equal(t, 1, healthy())
	b.click("End the drain")
	b.sees("!is drained")
	require.Equal(t, 2, healthy())

	b.click("client1")
	b.sees("Node ID", "Health over time", "<b>no such host</b>")
	b.confirm("Drain")
	b.sees("client1 is drained")
	require.Equal(t, 1, healthy())

	for _, client := range c.Clients {
		client.Configure(harness.Config{"no_such_key": true})
		require.NotZero(t, client.Run("reload").Code)
	}
	b.root = c.Servers[0].URL()
	b.open("/ui/dc1/findings")
	b.sees("2 agents: the configuration could not be reloaded", "client1 client2 muster reload", "client1 All")
	b.picture("findings")
	b.click("End the drain")
	b.sees("Drained None")
}

func TestAMigration(t *testing.T) {
	t.Parallel()
	a := harness.StartServer(t, quick)
	report := func(lag time.Duration) {
		_, err := a.Client().Raw().Write("/v1/operator/migration", model.MirrorReport{ID: "1", Host: "bastion", Lag: lag, StaleAfter: time.Hour}, nil, nil)
		require.NoError(t, err)
	}
	for _, name := range []string{"db1", "db2"} {
		_, err := a.Client().Catalog().Register(&api.CatalogRegistration{
			Node: name, Address: "10.0.0.1", Check: &api.AgentCheck{CheckID: model.SerfCheckID, Name: "Serf", Status: api.HealthPassing},
		}, nil)
		require.NoError(t, err)
	}
	b := newTab(t, a)
	b.open("/ui/dc1/migration")
	b.sees("No migration is under way")

	// A mirror that stops reporting counts as dead, so this one reports until the page shows it.
	mirrors := func(lag time.Duration, phrase string) {
		awaitThat(t, "the page shows "+phrase, func() bool {
			report(lag)
			return b.eval("document.body.innerText.includes("+strconv.Quote(phrase)+")") == "true"
		})
	}
	mirrors(400*time.Millisecond, "0.4s")
	b.sees("1 of 3", "bastion", "Hosts still on Consul: 2", "db2 Consul", "server1 Muster")
	mirrors(90*time.Second, "1m 30s")
	b.picture("migration")
	b.press("go")
	b.sees("A migration from Consul is under way 1 of 3 hosts on Muster.")
	b.click("See the hosts")
	b.sees("In the way of finishing")
}
