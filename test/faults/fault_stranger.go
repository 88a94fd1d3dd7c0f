//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/pace"
)

const (
	// The stranger has its own port for HTTP and none for DNS, so the workload reaches it only through an agent.
	strangerPort = 9500
	// orphanTime is how long a client is left with no live server but the stranger. It
	// spans several rounds of its join list.
	orphanTime = 10 * time.Second
	// slowestProbe is the longest that an agent waits between two gossip probes.
	slowestProbe = 8 * time.Second
)

// startSecondCluster gives the address of a server that has left to the one server of
// another cluster, with the same keys and tokens. A client that is cut off from its own
// cluster, and may be restarted too, must not take to that one.
func (t *trial) startSecondCluster() func() {
	n, client := t.victim(t.serverNodes()), pick(t.random, t.nodes[t.servers:])
	t.say("  have %s leave, start another cluster at its address, and cut off %s", n, client)
	t.expectExit(n)
	t.must(t.command(n, "leave"))
	t.await("let "+n.Label+" leave", n.stopped)
	mend := t.drop(100, bothWays([]*node{client}, without(t.nodes, client, n)))
	stranger, stop := t.startStranger(n)
	defer stop()

	// An agent that reaches nobody suspects itself, and probes at an eighth of the usual rate.
	// It may need two rounds of the members to come to the last one.
	limit := t.deadline + 2*time.Duration(len(t.nodes))*slowestProbe
	t.awaitWithin(limit, "show "+client.Label+" that its servers are gone", func() error { return t.orphaned(client) })
	if t.toss() {
		t.say("  restart %s", client)
		t.kill(client)
		t.start(client)
	}
	for end := time.Now().Add(orphanTime); time.Now().Before(end) && pace.Sleep(t.ctx, 500*time.Millisecond); {
		if t.put(client, "probe", nil) == nil {
			t.fail(fmt.Errorf("%s, cut off from its own servers, had a write acknowledged", client))
		}
	}
	var members []string
	t.await("list the members of the second cluster", func() (err error) {
		members, err = t.members(stranger)
		return err
	})
	if len(members) > 1 {
		t.fail(fmt.Errorf("the second cluster has gained members: %q", members))
	}
	return mend
}

// startStranger runs the second cluster on the machine of a node that has stopped.
func (t *trial) startStranger(on *node) (stranger *node, stop func()) {
	dir := filepath.Join(on.Disk, "stranger")
	config := t.settings(on)
	config["node_name"], config["data_dir"], config["bootstrap_expect"] = "stranger", dir, 1
	config["ports"] = map[string]int{"http": strangerPort, "dns": -1}
	delete(config, "retry_join")
	fmt.Fprintln(on.log, "=== started as the second cluster")
	t.must(on.Start(on.log, on.binary, "agent", "-config-file", t.writeConfig("stranger", config)))

	client, err := api.NewClient(&api.Config{Address: fmt.Sprint(on.Addr(), ":", strangerPort), Token: t.token()})
	t.must(err)
	stranger = &node{Machine: on.Machine, client: client}
	t.await("let the second cluster start", func() error { return t.put(stranger, "probe", nil) })
	return stranger, func() {
		t.kill(on)
		t.must(errors.Join(os.RemoveAll(dir), on.Sync()))
	}
}

// orphaned returns nil once a client takes none of its own servers for alive.
func (t *trial) orphaned(client *node) error {
	var members []api.AgentMember
	if err := t.get(client, "/v1/agent/members", &members); err != nil {
		return err
	}
	for _, m := range members {
		if m.Status == memberAlive && slices.ContainsFunc(t.serverNodes(), func(n *node) bool { return n.name == m.Name }) {
			return fmt.Errorf("%s is alive", m.Name)
		}
	}
	return nil
}
