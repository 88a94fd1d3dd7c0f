package e2e

import (
	"fmt"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/migrate/consul"
	"muster/internal/model"
	"muster/test/harness"
)

func TestCopyingTheWrongClusterTwiceRemovesNothing(t *testing.T) {
	t.Parallel()
	source, target := startSides(t)
	putManyKeys(t, source.Client(), 1)
	target.MustRun("migrate", "-from", source.URL())
	source.MustRun("kv", "delete", "-recurse", "many/")
	for i := range 65 {
		putValue(t, source.Client(), fmt.Sprint("other/", i), "v")
	}
	for range 2 {
		expectRun(t, target, 2, "64 keys, most of them", "migrate", "-from", source.URL())
	}
	must(t, hasValue(target.Client(), "many/0/0", "0"))
	target.MustRun("migrate", "-from", source.URL(), "-prune")
	must(t, hasValue(target.Client(), "many/0/0", ""))
}

func TestMirroredHealthIsFailedOnlyWithoutAMirror(t *testing.T) {
	t.Parallel()
	source, target := startSides(t)
	from, to := source.Client(), target.Client()
	must(t, to.Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "web"}))
	must(t, from.Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "db", Check: &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing}}))
	mirror := startFollowing(t, target, source.URL(), "-two-way")
	waitInstances(t, from, "web", "[server1-muster passing]")
	waitInstances(t, to, "db", "[old passing]")

	// As a standby does that is cut off from Muster.
	require.ErrorIs(t, consul.FailMirrored(t.Context(), model.ConsulAccess{Address: source.URL()}), consul.ErrMirrorWorks)

	// A write to the copy of an agent's node does not freeze its health.
	putJSON(t, to, "/v1/catalog/register", harness.Config{"Node": "old", "SkipNodeUpdate": true, "Address": "127.0.0.1", "Service": harness.Config{"Service": "extra"}})
	must(t, from.Agent().UpdateTTL("service:db", "down", api.HealthCritical))
	waitInstances(t, to, "db", "[old critical]")

	require.Equal(t, 0, mirror.stop())
	target.MustRun("migrate", "-finish", "-force")
	waitInstances(t, from, "web", "[server1-muster critical]")
}
