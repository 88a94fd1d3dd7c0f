//go:build browser

package browser

import (
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestPeersAndRoots(t *testing.T) {
	t.Parallel()
	start := func() *harness.Agent {
		c := harness.NewCluster(t, 1, 0, quick, denyingMesh)
		c.Servers[0].ServeGRPC()
		return c.Start().Servers[0]
	}
	a, west := start(), start()
	b := newTab(t, a)

	b.open("/ui/dc1/peers")
	b.sees("No peers")
	token := a.MustRun("peering", "generate-token", "-name", "west")
	b.sees("west pending")
	west.MustRun("peering", "establish", "-name", "east", "-peering-token", token)
	putSidecar(t, a, "db", api.HealthPassing, "cache")
	putInCatalog(t, a, &api.AgentService{Service: "db", ID: "db"}, api.HealthPassing)
	putInCatalog(t, a, &api.AgentService{Service: "gate", ID: "gate", Kind: api.ServiceKindMeshGateway, Port: 8443}, api.HealthPassing)
	putInCatalog(t, west, &api.AgentService{Service: "maps", ID: "maps"}, api.HealthPassing)
	putInCatalog(t, west, &api.AgentService{Service: "search", ID: "search"}, api.HealthCritical)
	a.MustRun("services", "export", "-name", "db", "-consumer-peers", "west")
	west.MustRun("services", "export", "-name", "*", "-consumer-peers", "east")
	b.sees("west active dc1 2 1")
	b.picture("peers")
	b.click("Exported services")
	b.sees("db west", "Edit exports")
	b.picture("exports")
	b.open("/ui/dc1/peers/west/imported-services")
	b.sees("search 1 critical maps 1 passing")
	b.picture("peer")

	writeEntries(t, a, `Kind = "service-intentions", Name = "db", Sources = [{ Name = "shop", Peer = "west", Action = "allow" }]`)
	b.open("/ui/dc1/services/db?tab=topology")
	b.seesEdges("callers", "Any other service Denied · peer west", "shop Allowed · peer west")
	b.click("shop")
	b.sees("db is exported to the peer west", "The intention from peer:west/shop to db")

	west.MustRun("peering", "delete", "-name", "east")
	b.open("/ui/dc1/peers/west")
	b.sees("The peer has deleted this peering")

	b.click("Authority")
	b.sees("1 root", "active ends in")
	_, err := a.Client().Connect().CASetConfig(&api.CAConfig{Provider: "consul", Config: map[string]any{"PrivateKeyType": "ec", "PrivateKeyBits": 384}}, nil)
	require.NoError(t, err)
	b.sees("2 roots", "EC 384", "replaced, and still trusted", "Trusted until")
	b.picture("authority")

	// The page's clock is moved towards the end of the root's ten years, and past it.
	b.sees("!The active root")
	b.eval("days = 3640, now = Date.now, Date.now = () => now() + days * 86400e3")
	b.sees("The active root ends in", "muster connect ca set-config")
	b.picture("authority-ending")
	b.eval("days = 3660")
	b.sees("The active root ended")
}
