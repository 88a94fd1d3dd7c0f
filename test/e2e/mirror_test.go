package e2e

import (
	"fmt"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// In these tests another Muster stands in for Consul. TestMovingALiveFleet uses the real one.
func startSides(t *testing.T) (source, target *harness.Agent) {
	source = harness.New(t, "old", harness.Config{"server": true, "bootstrap": true})
	source.Launch()
	target = harness.StartServer(t)
	source.WaitReady()
	source.WaitHealthy("old")
	return source, target
}

func waitValue(t *testing.T, client *api.Client, key, want string) {
	t.Helper()
	testutil.Eventually(t, func() error { return hasValue(client, key, want) })
}

func putManyKeys(t *testing.T, client *api.Client, folders int) {
	for folder := range folders {
		var ops api.TxnOps
		for i := range 64 {
			ops = append(ops, &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVSet, Key: fmt.Sprintf("many/%d/%d", folder, i), Value: []byte("0")}})
		}
		done, _, _, err := client.Txn().Txn(ops, nil)
		require.True(t, done, err)
	}
}

func TestMirrorTakesKeysBothWays(t *testing.T) {
	t.Parallel()
	source, target := startSides(t)
	from, to := source.Client(), target.Client()
	putManyKeys(t, from, 12)
	for _, key := range []string{"a", "b", "c"} {
		putValue(t, from, key, "base")
	}
	target.MustRun("migrate", "-from", source.URL())

	// What changes on both sides is shown, and kept on both.
	putValue(t, from, "a", "theirs")
	putValue(t, to, "a", "ours")
	putValue(t, from, "b", "theirs")
	target.MustRun("kv", "delete", "b")
	expectRun(t, target, 2, `(?s)"a" of the keys.*Consul: "theirs".*Muster: "ours".*"b".*Muster: deleted.*-prefer`, "migrate", "-from", source.URL())
	putValue(t, to, "c", "ours")
	mirror := startFollowing(t, target, source.URL(), "-two-way")
	mirror.waitFor(`Conflict: "a"`)
	waitValue(t, from, "c", "ours")
	require.Equal(t, 2, mirror.stop())
	must(t, hasValue(from, "a", "theirs"))
	must(t, hasValue(to, "a", "ours"))
	must(t, hasValue(from, "b", "theirs"))

	mirror = startFollowing(t, target, source.URL(), "-two-way")
	expectRun(t, target, 2, `Conflict: "b"`, "migrate", "-from", source.URL(), "-prefer", "muster", "-only", "a")
	waitValue(t, from, "a", "ours")
	target.MustRun("migrate", "-from", source.URL(), "-prefer", "consul")
	must(t, hasValue(to, "b", "theirs"))

	// A key that one side keeps writing is no conflict, and either side can write it next.
	for i := range 100 {
		putValue(t, to, "c", fmt.Sprint(i))
	}
	waitValue(t, from, "c", "99")
	putValue(t, from, "c", "theirs")
	waitValue(t, to, "c", "theirs")

	// Changes deep in folders, which are found by their indexes.
	putValue(t, from, "many/1/7", "changed")
	putValue(t, from, "many/new/1", "added")
	source.MustRun("kv", "delete", "many/10/3")
	source.MustRun("kv", "delete", "-recurse", "many/2/")
	target.MustRun("kv", "delete", "many/3/3")
	for key, want := range map[string]string{"many/1/7": "changed", "many/new/1": "added", "many/10/3": "", "many/2/0": "", "many/11/0": "0"} {
		waitValue(t, to, key, want)
	}
	waitValue(t, from, "many/3/3", "")
	awaitRun(t, target, "Both sides agree", "migrate", "-from", source.URL())

	target.MustRun("kv", "delete", "-recurse", "many/")
	mirror.waitFor("most of them, have gone from one side")
	must(t, hasValue(from, "many/11/0", "0"))
	require.Equal(t, 0, mirror.stop())
}

func TestMirroredHealthFailsOnBothSidesWithoutAMirror(t *testing.T) {
	t.Parallel()
	source, target := startSides(t)
	from, to := source.Client(), target.Client()
	putSampleNode(t, from, api.HealthPassing)
	must(t, to.Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "web", Check: &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing}}))
	flags := []string{"-two-way", "-stale-after", "10s"}
	mirror := startFollowing(t, target, source.URL(), flags...)
	waitInstances(t, to, "db", "[db1 passing]")
	waitInstances(t, from, "web", "[server1-muster passing]")
	waitInstances(t, to, "web", "[server1 passing]")
	expectRun(t, target, 1, "still runs", "migrate", "-finish", "-from", source.URL())

	require.Equal(t, 0, mirror.stop())
	expectRun(t, target, 2, "Mirror: dead, two-way", "migrate", "-status")
	require.Contains(t, target.Run("doctor").Stdout, "mirror of Consul")
	waitInstances(t, to, "db", "[db1 critical]")
	waitInstances(t, from, "web", "[server1-muster critical]")

	mirror = startFollowing(t, target, source.URL(), flags...)
	waitInstances(t, to, "db", "[db1 passing]")
	waitInstances(t, from, "web", "[server1-muster passing]")
	must(t, to.Agent().UpdateTTL("service:web", "slow", api.HealthWarning))
	waitInstances(t, from, "web", "[server1-muster warning]")
	must(t, to.Agent().ServiceDeregister("web"))
	waitInstances(t, from, "web", "[]")

	// A node without an agent stays, as Muster's own.
	mirror.stop()
	expectRun(t, target, 0, "The migration is finished", "migrate", "-finish", "-from", source.URL())
	waitInstances(t, to, "db", "[db1 passing]")
	expectRun(t, target, 0, "No migration", "migrate", "-status")
}

// putMirror fills the mirror's table, for the upgrade test.
func putMirror(t *testing.T, a *harness.Agent) {
	putJSON(t, a.Client(), "/v1/operator/migration", harness.Config{"Host": "elsewhere", "StaleAfter": 1 << 60})
}
