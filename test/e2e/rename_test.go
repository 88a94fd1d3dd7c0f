package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/hashicorp/serf/coordinate"
	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func renamedTo(name string) harness.Config { return harness.Config{"node_name": name} }

// watchFrom starts a blocking query on a path. The function waits for its
// answer, and returns that answer's index.
func watchFrom(t *testing.T, via *harness.Agent, path string) func() uint64 {
	var body any
	client := via.Client()
	before, err := client.Raw().Query(path, &body, nil)
	must(t, err)
	woke := make(chan uint64, 1)
	go func() {
		defer close(woke)
		if after, err := client.Raw().Query(path, &body, (&api.QueryOptions{WaitIndex: before.LastIndex}).WithContext(t.Context())); err == nil {
			woke <- after.LastIndex
		}
	}()
	return func() uint64 {
		t.Helper()
		index := <-woke
		if index <= before.LastIndex {
			t.Fatalf("the watch of %s did not wake", path)
		}
		return index
	}
}

// A renamed client keeps its ID and all it had, and watchers see one change.
func TestRenamedClientKeepsEverything(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, 2)
	server, web, db := c.Servers[0], c.Clients[0], c.Clients[1]
	web.Configure(offering("web"))
	db.Configure(offering("db"))
	c.Start()
	waitCatalog(t, server, "client1+web client2+db server1")
	id := nodeIDOf(t, web)
	session, _, err := web.Client().Session().Create(nil, nil)
	must(t, err)
	_, err = server.Client().Coordinate().Update(&api.CoordinateEntry{Node: "client1", Coord: coordinate.NewCoordinate(coordinate.DefaultConfig())}, nil)
	must(t, err)

	const name = "Web-1.eu.example.com"
	var watches []func() uint64
	for _, path := range []string{"/v1/catalog/node/client1", "/v1/catalog/node/" + name, "/v1/health/node/" + name, "/v1/health/service/web"} {
		watches = append(watches, watchFrom(t, db, path))
	}
	took := stopwatch(t, "rename a client")
	web.Restart(renamedTo(name))
	waitOwner(t, web, c.Agents()...)
	waitListed(t, name+" client2 server1", c.Agents()...)
	took()
	waitCatalog(t, server, name+"+web client2+db server1")

	node, _, err := server.Client().Catalog().Node(strings.ToUpper(name), nil)
	must(t, err)
	for i, woke := range watches {
		if index := woke(); index != node.Node.ModifyIndex {
			t.Errorf("watch %d woke at index %d, and the rename was at %d", i, index, node.Node.ModifyIndex)
		}
	}
	if service := node.Services["web"]; node.Node.ID != id || service.CreateIndex >= node.Node.ModifyIndex {
		t.Errorf("registered afresh: %+v with %+v", node.Node, service)
	}
	if entry, _, err := server.Client().Session().Info(session, nil); entry == nil || entry.Node != name {
		t.Errorf("the session is %+v, %v", entry, err)
	}
	if coords, _, err := server.Client().Coordinate().Node(name, nil); len(coords) != 1 {
		t.Errorf("the coordinates are %+v, %v", coords, err)
	}
	for host, answers := range map[string]int{"web-1.EU.example.com.node.consul": 1, name + ".node.dc1.consul": 1, "client1.node.consul": 0} {
		testutil.Eventually(t, func() error {
			reply, err := db.Lookup(host, dns.TypeA)
			if err == nil && len(reply.Answer) != answers {
				return fmt.Errorf("%s gave %v", host, reply)
			}
			return err
		})
	}

	took = stopwatch(t, "swap two names")
	web.Restart(renamedTo("client2"))
	db.Restart(renamedTo(name))
	waitOwner(t, web, c.Agents()...)
	waitOwner(t, db, c.Agents()...)
	took()
	waitCatalog(t, server, name+"+db client2+web server1")
	if events := eventsOf(t, server, id); strings.Count(events, "joined") != 1 || strings.Count(events, "renamed") != 2 {
		t.Errorf("the history is %q", events)
	}

	// By default a client leaves on SIGTERM, so its services return from its disk.
	web.Stop()
	web.Restart(renamedTo("web-2"))
	waitCatalog(t, server, name+"+db server1 web-2+web")
	waitListed(t, name+" server1 web-2", c.Agents()...)
}

// Servers whose host names are set only after their first boot still make a cluster.
func TestServersBornWithOneNameAreRenamed(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, 0, renamedTo("localhost"))
	for _, server := range c.Servers {
		server.Start()
	}
	waitCatalog(t, c.Servers[0], "localhost")
	for i, server := range c.Servers {
		server.MustRun("kv", "put", "written", "yes")
		server.Restart(renamedTo(fmt.Sprint("server", i+1)))
		waitOwner(t, server, server)
	}
	waitVoting(t, c.Servers...)
	waitListed(t, "server1 server2 server3", c.Servers...)
	waitCatalog(t, c.Servers[0], "server1 server2 server3")
}

// Servers keep their vote through a rename, one at a time or all at once.
func TestRenamedServersKeepTheirVotes(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, 0)
	settled := func(names string) {
		t.Helper()
		for _, server := range c.Servers {
			waitOwner(t, server, c.Servers...)
		}
		waitListed(t, names, c.Servers...)
		waitCatalog(t, c.Servers[0], names)
		waitVoting(t, c.Servers...)
	}
	leader := c.Leader()
	names := strings.Replace("server1 server2 server3", leader.Name(), leader.Name()+"b", 1)
	took := stopwatch(t, "rename the leader")
	leader.Restart(renamedTo(leader.Name() + "b"))
	settled(names)
	took()

	took = stopwatch(t, "pass three servers' names round")
	first := c.Servers[0].Name()
	for i, next := range []string{c.Servers[1].Name(), c.Servers[2].Name(), first} {
		c.Servers[i].Kill()
		c.Servers[i].Configure(renamedTo(next))
	}
	c.Start()
	settled(names)
	took()
	waitWANListed(t, names, c.Servers...)
	for _, server := range c.Servers {
		if events := eventsOf(t, leader, nodeIDOf(t, server)); strings.Contains(events, "demoted") || strings.Contains(events, "dismissed") {
			t.Errorf("the history of %s is %q", server.Name(), events)
		}
	}
}
