package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/test/harness"
)

func loseData(servers ...*harness.Agent) {
	for _, server := range servers {
		server.Kill()
		server.Wipe()
	}
}

// A client that is cut off stays with its cluster, whoever answers at a server's address.
func TestAClientNeverAdoptsAStranger(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, 1, harness.Config{"performance": harness.Config{"rpc_hold_timeout": "500ms"}})
	own, client := c.Servers[0], c.Clients[0]
	id := clusterIDOf(t, client)
	stranger := harness.StartServer(t, renamedTo("stranger"))
	stranger.Kill()
	own.Kill()
	stranger.Restart(harness.Config{"ports": harness.Config{"serf_lan": own.Ports.LAN, "server": own.Ports.Server}})

	client.WaitLog("take-over " + id)
	expectRun(t, client, 1, "belongs to cluster|No known Consul servers", "kv", "put", "k", "lost")
	client.Restart()
	client.WaitLog("take-over " + id)
	waitCatalog(t, stranger, "stranger")

	stranger.Kill()
	own.Start()
	awaitRun(t, client, "Success", "kv", "put", "k", "kept")
	expectRun(t, own, 0, "^kept", "kv", "get", "k")
}

// The server that bootstraps returns first and empty, and waits for those with the data.
// Once all have lost theirs, the command that doctor prints hands the clients over.
func TestNoClusterStartsUnderALiveFleet(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, 1, harness.Config{"bootstrap_expect": nil})
	first, client := c.Servers[0], c.Clients[0]
	first.Configure(harness.Config{"bootstrap": true})
	c.Start()
	id := clusterIDOf(t, client)
	client.MustRun("kv", "put", "k", "kept")

	c.Servers[1].Kill()
	c.Servers[2].Kill()
	loseData(first)
	first.Start()
	first.WaitLog("remembers cluster " + id)
	c.Servers[1].Start()
	c.Servers[2].Start()
	awaitRun(t, first, "^kept", "kv", "get", "k")
	wantOneCluster(t, id, c.Servers...)
	_, before, err := client.Client().KV().Get("k", nil)
	must(t, err)

	loseData(c.Servers...)
	first.Start()
	c.Servers[1].Start()
	advice := awaitDiagnosis(t, c.Servers[1], 2, "cluster-remembered server1,server2")[0].Command
	wantPhrases(t, followAdvice(t, c.Servers[1], advice), "has taken over from "+id)
	waitCatalog(t, client, "client1 server1 server2")
	if pair, after, err := client.Client().KV().Get("k", nil); err != nil || pair != nil || after.LastIndex <= before.LastIndex {
		t.Errorf("the new cluster gave %v, %+v, %v after index %d", pair, after, err, before.LastIndex)
	}
	awaitDiagnosis(t, first, 1, "quorum-at-risk server1,server2")
}

// One restore, with the recovery token, starts the cluster and brings the clients over. The
// servers have new IDs under their old names and no agent token, and are listed all the same.
func TestRestoreStartsWaitingServers(t *testing.T) {
	t.Parallel()
	const recovery = "5f1c1b7e-0000-4000-8000-00000000000e"
	c := closedCluster(t, 2, 1, withTokens(harness.Config{"agent_recovery": recovery, "initial_management": rootToken})).Start()
	client := c.Clients[0]
	file := filepath.Join(t.TempDir(), "backup.snap")
	client.MustRun("kv", "put", "k", "saved")
	client.MustRun("snapshot", "save", file)

	// The second time, the archive is older than the cluster that the client remembers.
	for _, via := range c.Servers {
		loseData(c.Servers...)
		for _, server := range c.Servers {
			server.Restart(withTokens(harness.Config{"initial_management": nil}))
		}
		via.WaitLog("remembers cluster")
		expectRun(t, via, 1, "agent_recovery", "snapshot", "restore", file)
		via.Token = recovery
		expectRun(t, via, 1, "not a snapshot archive", "snapshot", "restore", "succession_test.go")
		expectRun(t, via, 0, "Restored snapshot", "snapshot", "restore", file)
		expectRun(t, via, 1, "Permission denied", "snapshot", "restore", file)
		via.Token = rootToken
		awaitRun(t, client, "^saved", "kv", "get", "k")
	}
	want := []string{nodeIDOf(t, c.Servers[0]), nodeIDOf(t, c.Servers[1])}
	slices.Sort(want)
	waitText(t, "the servers", strings.Join(want, " "), func() ([]string, error) {
		entries, _, err := client.Client().Health().Service("consul", "", true, &api.QueryOptions{})
		var ids []string
		for _, entry := range entries {
			ids = append(ids, entry.Node.ID)
		}
		return ids, err
	})
}

// A server that lists nobody starts at once. A restore still brings the old client over.
func TestRestoreIntoAStartedClusterBringsItsClients(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, 1)
	server, client := c.Servers[0], c.Clients[0]
	file := filepath.Join(t.TempDir(), "backup.snap")
	client.MustRun("kv", "put", "k", "saved")
	client.MustRun("snapshot", "save", file)
	for range 2 {
		client.Pause()
		loseData(server)
		server.Start().WaitLeader()
		server.MustRun("snapshot", "restore", file)
		client.Resume()
		awaitRun(t, client, "^saved", "kv", "get", "k")
		wantOneCluster(t, clusterIDOf(t, server), client)
	}
}

// With default intervals, servers that are all wiped and back at once hear of the client
// in time. Both commands work through it, though it is not yet of the new cluster.
func TestAClientHoldsUpQuickRebuildsAndPassesOnTheCommands(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, 1, harness.Config{"retry_interval": nil, "performance": harness.Config{"rpc_hold_timeout": "20s"}})
	client := c.Clients[0]
	file := filepath.Join(t.TempDir(), "backup.snap")
	client.MustRun("kv", "put", "k", "saved")
	client.MustRun("snapshot", "save", file)
	for _, command := range [][]string{{"operator", "raft", "take-over"}, {"snapshot", "restore", file}} {
		loseData(c.Servers...)
		for _, server := range c.Servers {
			server.Launch()
		}
		awaitDiagnosis(t, client, 2, "cluster-remembered server1,server2")
		client.MustRun(command...)
		client.WaitHealthy(client.Name())
	}
	awaitRun(t, client, "^saved", "kv", "get", "k")
}
