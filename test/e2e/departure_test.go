package e2e

import (
	"testing"

	"muster/test/harness"
)

// However a node goes, the catalog drops it and the history says how.
func TestWaysOfGoing(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, 1, harness.Config{
		"performance": harness.Config{"rpc_hold_timeout": "1s"},
		"gossip_wan":  harness.Config{"probe_interval": "1s", "probe_timeout": "500ms", "suspicion_mult": 2},
		"autopilot":   harness.Config{"min_quorum": 2},
	})
	server, client := c.Servers[0], c.Clients[0]
	id := nodeIDOf(t, client)

	client.Stop()
	waitCatalog(t, server, "server1 server2 server3")
	client.Restart(renamedTo("web"))
	awaitRun(t, server, "renamed .*from client1 to web", "operator", "history", id)

	client.Restart()
	client.Stop()
	waitCatalog(t, server, "server1 server2 server3")

	client.Start()
	server.WaitHealthy("web")
	client.Kill()
	c.Servers[2].Kill()
	awaitRun(t, server, "removed .*it had failed", "operator", "history", "server3")
	waitWAN(t, server, "server1.dc1 server2.dc1 server3.dc1:left")

	c.Servers[1].Kill()
	expectRun(t, server, 1, "without a quorum", "force-leave", "-prune", "web")
	c.Servers[1].Start()
	awaitRun(t, server, "^$", "force-leave", "-prune", "web")
	waitCatalog(t, server, "server1 server2")
}

func TestANodeThatLeavesWhileTheServersAreDownGoes(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, 2)
	server := c.Servers[0]
	waitListed(t, "client1 client2 server1", c.Clients...)
	server.Kill()
	c.Clients[1].Stop()
	awaitRun(t, c.Clients[0], "client2 .* left", "members")
	server.Start()
	waitCatalog(t, server, "client1 server1")
}
