//go:build consul

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestMovingAMeshFromConsul(t *testing.T) {
	t.Parallel()
	old := startOldAgent(t, "old", harness.Config{"server": true, "bootstrap": true, "connect": harness.Config{"enabled": true}})
	from := old.Client()
	for _, e := range []harness.Config{
		{"Kind": "proxy-defaults", "Name": "global", "Config": harness.Config{"protocol": "http", "nested": harness.Config{"n": 1}}},
		{"Kind": "service-resolver", "Name": "web", "ConnectTimeout": "5s", "Subsets": harness.Config{"v1": harness.Config{"OnlyPassing": true}}},
		{"Kind": "service-splitter", "Name": "web", "Splits": []harness.Config{{"Weight": 33.33}, {"Weight": 66.67, "ServiceSubset": "v1"}}},
		{"Kind": "service-router", "Name": "web", "Routes": []harness.Config{{"Destination": harness.Config{"RequestTimeout": "2s"}}}},
	} {
		putJSON(t, from, "/v1/config", e)
	}
	old.consul("intention", "create", "-meta", "team=shop", "web", "db")
	putJSON(t, from, "/v1/catalog/register", harness.Config{"Node": "host", "Address": "192.0.2.1", "Service": harness.Config{
		"Kind": "connect-proxy", "Service": "web-proxy", "Port": 21000, "Proxy": harness.Config{
			"DestinationServiceName": "web", "Config": harness.Config{"nested": harness.Config{"n": 1}},
			"Upstreams": []harness.Config{{"DestinationName": "db", "LocalBindPort": 9191}},
		},
	}})
	backup := filepath.Join(t.TempDir(), "consul.snap")
	old.consul("snapshot", "save", backup)

	server := newSampleCluster(t, 1, 0).Start().Servers[0]
	wantMesh := func() {
		t.Helper()
		expectRun(t, server, 0, `"Weight": 33.33`, "config", "read", "-kind", "service-splitter", "-name", "web")
		expectRun(t, server, 0, `"RequestTimeout": "2s"`, "config", "read", "-kind", "service-router", "-name", "web")
		expectRun(t, server, 0, `(?s)"web".*"allow".*"team": "shop"`, "config", "read", "-kind", "service-intentions", "-name", "db")
		proxies, _, err := server.Client().Health().Connect("web", "", false, nil)
		must(t, err)
		require.Len(t, proxies, 1)
		require.Equal(t, 9191, proxies[0].Service.Proxy.Upstreams[0].LocalBindPort)
	}
	expectRun(t, server, 0, "Both sides agree", "migrate", "-from", old.URL())
	wantMesh()
	server.MustRun("snapshot", "restore", backup)
	wantMesh()
	// The archive gave exactly what the API gives.
	expectRun(t, server, 0, `To copy.*\n([-\w]+ +\d+ +0 +0 +0\n){9}`, "migrate", "-from", old.URL(), "-dry-run")

	startFollowing(t, server, old.URL()).waitFor("Both sides agree")
	old.consul("intention", "create", "-deny", "*", "db")
	awaitRun(t, server, `"deny"`, "config", "read", "-kind", "service-intentions", "-name", "db")
	old.consul("config", "delete", "-kind", "service-router", "-name", "web")
	awaitRun(t, server, `\A\z`, "config", "list", "-kind", "service-router")
}
