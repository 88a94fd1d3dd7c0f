//go:build consul

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestMovingFromConsulKeepsAHostsState(t *testing.T) {
	t.Parallel()
	shared := harness.Config{
		"enable_script_checks": true, "connect": harness.Config{"enabled": true},
		"acl":      harness.Config{"enable_token_persistence": true},
		"services": []harness.Config{{"name": "from-file", "token": sampleRoot, "check": harness.Config{"ttl": "1h"}}},
	}
	old := startOldAgent(t, "host", harness.Config{"server": true, "bootstrap": true}, shared)
	host := old.Client().Agent()
	must(t, errorOf(host.UpdateAgentACLToken(sampleRoot, nil)))
	must(t, host.ServiceRegister(&api.AgentServiceRegistration{
		ID: "web1", Name: "web", Tags: []string{"a"}, Port: 80, Meta: map[string]string{"empty": ""}, Weights: &api.AgentWeights{Passing: 3},
		Checks: api.AgentServiceChecks{{TTL: "1h", Notes: "n"}, {Args: []string{"true"}, Interval: "1s"}},
		Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{
			Proxy: &api.AgentServiceConnectProxyConfig{Config: map[string]any{"a_b": 0}, Upstreams: []api.Upstream{{DestinationName: "db", LocalBindPort: 9191}}},
		}},
	}))
	must(t, host.UpdateTTL("service:web1:1", "hello", api.HealthPassing))
	must(t, host.UpdateTTL("service:from-file", "slow", api.HealthWarning))
	must(t, host.EnableServiceMaintenance("from-file", "drained"))
	self, err := host.Self()
	must(t, err)
	must(t, old.cmd.Process.Kill())
	_ = old.cmd.Wait() // it was killed
	before := filesOf(t, old.DataDir)

	a := harness.New(t, "host", harness.Config{"server": true, "bootstrap": true, "import_data_dir": old.DataDir}, sampleACLs, shared)
	a.Token = sampleRoot
	refusal := func(want string) {
		t.Helper()
		a.Launch()
		require.NotZero(t, a.WaitExit())
		require.Contains(t, a.Log(), want)
	}
	damaged := filepath.Join(old.DataDir, "services", "damaged")
	must(t, os.WriteFile(damaged, []byte(`{"Service": {"ID": "x", "Service": "x", "Novel": true}}`), 0o600))
	refusal(damaged + `: service "x": it sets Novel`)
	must(t, os.Remove(damaged))
	a.Configure(harness.Config{"enable_script_checks": false})
	refusal(`check "service:web1:2": Scripts are disabled`)
	a.Configure(shared)

	a.Start()
	testutil.Eventually(t, func() error { return expectPassing(a, "web") })
	entries, _, err := a.Client().Health().Service("web", "", true, nil)
	must(t, err)
	require.Equal(t, self["Config"]["NodeID"], entries[0].Node.ID)
	require.Equal(t, api.AgentWeights{Passing: 3}, entries[0].Service.Weights)
	require.Equal(t, map[string]string{"empty": ""}, entries[0].Service.Meta)
	checks, err := a.Client().Agent().Checks()
	must(t, err)
	require.Equal(t, "hello", checks["service:web1:1"].Output)
	require.Equal(t, api.HealthWarning, checks["service:from-file"].Status)
	require.Equal(t, "drained", checks["_service_maintenance:from-file"].Notes)
	sidecar, _, err := a.Client().Agent().Service("web1-sidecar-proxy", nil)
	must(t, err)
	require.Equal(t, 9191, sidecar.Proxy.Upstreams[0].LocalBindPort)
	require.Contains(t, sidecar.Proxy.Config, "a_b")
	require.Contains(t, filesOf(t, a.DataDir)[filepath.Join(a.DataDir, "acl-tokens.json")], `"agent":"`+sampleRoot)
	require.Equal(t, before, filesOf(t, old.DataDir))

	// It imports once, and the sidecar still goes with its service.
	must(t, a.Client().Agent().ServiceDeregister("web1"))
	a.Restart()
	services, err := a.Client().Agent().Services()
	must(t, err)
	require.Len(t, services, 1)

	a.Stop()
	must(t, os.Chtimes(filepath.Join(old.DataDir, "checks"), time.Time{}, time.Now().Add(time.Hour)))
	refusal("Consul has used")
}

func expectPassing(a *harness.Agent, service string) error {
	entries, _, err := a.Client().Health().Service(service, "", true, nil)
	if err == nil && len(entries) == 0 {
		return fmt.Errorf("no instance of %s passes", service)
	}
	return err
}
