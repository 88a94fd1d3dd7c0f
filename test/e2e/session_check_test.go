package e2e

import (
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestACheckFollowsItsSession(t *testing.T) {
	t.Parallel()
	wantSessionCheckFollows(t, harness.StartServer(t))
}

// wantSessionCheckFollows makes the requests of a consul-esm that runs without an agent.
func wantSessionCheckFollows(t *testing.T, a *harness.Agent) {
	client := a.Client()
	_, err := client.Catalog().Register(&api.CatalogRegistration{
		Node: "esm:1:node", Address: "esm-1", Service: &api.AgentService{ID: "esm:1", Service: "esm"},
		Checks: api.HealthChecks{{
			Node: "esm:1:node", CheckID: "esm:1:session-check", Name: "alive", Status: api.HealthCritical, Type: "session",
			Definition: api.HealthCheckDefinition{SessionName: "esm:1:health-session"},
		}},
	}, nil)
	must(t, err)
	passing := func() int {
		entries, _, err := client.Health().Service("esm", "", true, nil)
		must(t, err)
		return len(entries)
	}
	require.Zero(t, passing())

	lock, err := client.LockOpts(&api.LockOptions{Key: "esm/1", SessionOpts: &api.SessionEntry{
		Node: "esm:1:node", Name: "esm:1:health-session", TTL: "30s", NodeChecks: []string{"esm:1:session-check"},
	}})
	must(t, err)
	lost, err := lock.Lock(nil)
	must(t, err)
	require.Equal(t, 1, passing())

	held, _, err := client.KV().Get("esm/1", nil)
	must(t, err)
	_, err = client.Session().Destroy(held.Session, nil)
	must(t, err)
	<-lost
	require.Zero(t, passing())
}
