package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/test/harness"
)

// cloneOf prepares a machine made from an image of the original's disk.
func cloneOf(t *testing.T, original *harness.Agent, name string, changes ...harness.Config) *harness.Agent {
	clone := harness.New(t, name, changes...)
	must(t, os.CopyFS(clone.DataDir, os.DirFS(original.DataDir)))
	return clone
}

// A node may change its address, but not be at two.
func TestClientMovesAndItsCloneIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, 2)
	server, client := c.Servers[0], c.Clients[0]
	client.Configure(offering("web"))
	c.Start()
	waitCatalog(t, server, "client1+web client2 server1")
	waitListed(t, "client1 client2 server1", c.Agents()...) // only those who know the original refuse its clone

	clone := cloneOf(t, client, "clone", c.Join()).Start()
	clone.WaitLog(`ERROR.*client1.* at ` + client.LANAddr() + ` is using.*empty its data directory`)
	waitListed(t, "clone", clone)
	waitListed(t, "client1 client2 server1", c.Agents()...)
	clone.Kill()

	address := otherLoopback(t)
	took := stopwatch(t, "move a client")
	client.Kill()
	client.MovePorts()
	client.Restart(harness.Config{"bind_addr": address})
	waitOwner(t, client, c.Agents()...)
	waitText(t, "the service's address", address, func() (words []string, _ error) {
		entries, _, err := server.Client().Health().Service("web", "", true, nil)
		for _, entry := range entries {
			words = append(words, entry.Node.Address)
		}
		return words, err
	})
	took()
	if events := eventsOf(t, server, nodeIDOf(t, client)); events != "joined moved" {
		t.Errorf("the history is %q", events)
	}
}

// A copy of a server's disk cannot stand for election in its name.
func TestClonedServerTakesNoPartInRaft(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, 0)
	original := c.Servers[0]
	waitListed(t, "server1 server2 server3", c.Servers...)
	clone := cloneOf(t, original, original.Name(), c.Join(), harness.Config{"server": true, "bootstrap_expect": 3}).Start()
	clone.WaitLog(`ERROR.* at ` + original.LANAddr() + ` is using`)
	clone.WaitLog(`is a clone: server server1 is alive at ` + original.ServerAddr())
	clone.MustRun("leave")
	waitOwner(t, original, c.Servers...)
	waitVoting(t, c.Servers...)
}

// All servers change address at once, and only a load balancer knows where to.
func TestAllServersMoveAtOnce(t *testing.T) {
	t.Parallel()
	front := newBalancer(t)
	c := harness.NewCluster(t, 3, 1, joining(front.addr))
	front.pointAt(c.Servers[0])
	client := c.Start().Clients[0]
	client.MustRun("kv", "put", "kept", "yes")
	client.Restart(harness.Config{"retry_interval": nil}) // the default, 30 s
	waitOwner(t, client, c.Agents()...)

	took := stopwatch(t, "move all servers")
	for _, server := range c.Servers {
		server.Kill()
		server.MovePorts()
	}
	front.pointAt(c.Servers[0])
	c.Start()
	for _, server := range c.Servers {
		waitOwner(t, server, c.Agents()...)
	}
	waitVoting(t, c.Servers...)
	took()
	if pair, _, err := client.Client().KV().Get("kept", &api.QueryOptions{RequireConsistent: true}); pair == nil {
		t.Errorf("the key is gone: %v", err)
	}
}

// With node_id or an ID from the host, a node outlives its disk.
func TestNodeIDOutlivesTheDisk(t *testing.T) {
	t.Parallel()
	const id = "ADF4238A-882B-9DDC-4A9D-5B6758E4159E"
	c := harness.NewCluster(t, 1, 2)
	c.Clients[0].Configure(harness.Config{"node_id": id})
	c.Clients[1].Configure(harness.Config{"disable_host_node_id": false})
	c.Start()
	if got := nodeIDOf(t, c.Clients[0]); got != strings.ToLower(id) {
		t.Errorf("the ID is %s", got)
	}
	for _, client := range c.Clients {
		if strings.Contains(client.Log(), "This host has no ID") {
			t.Skip("this host has no ID")
		}
		before := nodeIDOf(t, client)
		client.Kill()
		client.Wipe()
		client.Restart(renamedTo(client.Name() + "b"))
		waitOwner(t, client, c.Agents()...)
		if events := eventsOf(t, c.Servers[0], before); events != "joined renamed" {
			t.Errorf("the history of %s is %q", client.Name(), events)
		}
	}
}
