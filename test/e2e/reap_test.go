package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"muster/test/harness"
)

var soonForgotten = harness.Config{"advertise_reconnect_timeout": "2s"}

// Each client is remembered for as long as it asked, and one that was only cut off returns.
func TestClientsAreReapedWhenTheyAsk(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, 0, harness.Config{"telemetry": harness.Config{"prometheus_retention_time": "1h"}})
	server := c.Start().Servers[0]
	start := func(name string, changes ...harness.Config) *harness.Agent {
		return harness.New(t, name, append(changes, c.Join(), offering("web"))...).Start()
	}
	dies, leaves, frozen := start("dies", soonForgotten), start("leaves", soonForgotten), start("frozen", soonForgotten)
	kept, witness := start("kept"), start("witness")
	waitCatalog(t, server, "dies+web frozen+web kept+web leaves+web server1 witness+web")
	waitListed(t, "dies frozen kept leaves server1 witness", server, witness, frozen)

	leaves.Stop()
	frozen.Pause()
	dies.Kill()
	kept.Kill()
	took := stopwatch(t, "reap three dead clients of five: members")
	inCatalog := stopwatch(t, "reap three dead clients of five: catalog")
	waitListed(t, "kept:failed server1 witness", server, witness)
	took()
	waitCatalog(t, server, "kept:critical+web server1 witness+web")
	inCatalog()

	// It wakes with a list in which the reaped are alive.
	took = stopwatch(t, "return after being reaped")
	frozen.Resume()
	waitCatalog(t, server, "frozen+web kept:critical+web server1 witness+web")
	waitListed(t, "frozen kept:failed server1 witness", server, witness)
	took()
	if events := eventsOf(t, server, nodeIDOf(t, dies)); events != "joined failed reaped" {
		t.Errorf("the history is %q", events)
	}
	for _, a := range []*harness.Agent{server, witness} {
		if joins := strings.Count(a.Log(), "member joined: node=dies"); joins != 1 {
			t.Errorf("%s saw the dead client join %d times", a.Name(), joins)
		}
	}
	reply, err := http.Get(server.URL() + "/v1/agent/metrics?format=prometheus")
	must(t, err)
	defer reply.Body.Close()
	metrics, err := io.ReadAll(reply.Body)
	must(t, err)
	wantPhrases(t, string(metrics), "consul_lifecycle_reaped 2", "consul_lifecycle_left 1")
}

func TestServerMayNotAskToBeReaped(t *testing.T) {
	t.Parallel()
	server := harness.New(t, "server", harness.Config{"server": true}, soonForgotten)
	server.Launch()
	if server.WaitExit() == 0 {
		t.Error("it exited with 0")
	}
	wantPhrases(t, server.Log(), "advertise_reconnect_timeout", "quorum")
}

// force-leave removes the dead, by name or ID, and never the living.
func TestForceLeaveRemovesOnlyTheDead(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, 3)
	server, witness, dead := c.Servers[0], c.Clients[0], c.Clients[1:]
	witness.Configure(harness.Config{"reconnect_timeout": "10m"}) // below Consul's minimum
	c.Start()
	waitListed(t, "client1 client2 client3 server1", c.Agents()...)
	for node, reason := range map[string]string{"nobody": "No node found", "client2": "is alive", nodeIDOf(t, server): "is alive"} {
		if result := witness.Run("force-leave", "-prune", node); result.Code == 0 || !strings.Contains(result.Stderr, reason) {
			t.Errorf("force-leave %s: %+v", node, result)
		}
	}
	must(t, witness.Client().Agent().ForceLeavePrune("client2"))
	waitCatalog(t, server, "client1 client2 client3 server1")

	// Before gossip has noticed, as a script that has just stopped the machines would.
	for _, a := range dead {
		a.Kill()
	}
	witness.MustRun("force-leave", "CLIENT2")
	witness.MustRun("force-leave", "-prune", nodeIDOf(t, dead[1]))
	waitCatalog(t, server, "client1 server1")
	waitListed(t, "client1 client2:left server1", server, witness)
	server.MustRun("force-leave", "-prune", "client2")
	waitListed(t, "client1 server1", server, witness)
}

// A server is removed from the WAN pool too.
func TestForceLeaveOfAServer(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, 0, harness.Config{
		"autopilot":  harness.Config{"cleanup_dead_servers": false},
		"gossip_wan": harness.Config{"probe_interval": "1s", "probe_timeout": "500ms", "suspicion_mult": 3},
	})
	via := c.Servers[0]
	waitWANListed(t, "server1 server2 server3", c.Servers...)
	c.Servers[2].Kill()
	via.MustRun("force-leave", "-prune", "server3")
	if peers, err := via.Client().Status().Peers(); len(peers) != 2 {
		t.Errorf("after force-leave the voters are %v (%v)", peers, err)
	}
	waitVoting(t, c.Servers[:2]...)
	waitCatalog(t, via, "server1 server2")
	waitListed(t, "server1 server2", c.Servers[:2]...)
	waitWANListed(t, "server1 server2", c.Servers[:2]...)

	c.Servers[1].Kill()
	took := stopwatch(t, "leave with no quorum")
	via.MustRun("leave")
	via.WaitExit()
	took()
}

// Its crashed boot still seems alive when the next one leaves.
func TestALeaveJustAfterACrashCounts(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, 1).Start()
	server, client := c.Servers[0], c.Clients[0]
	client.Kill()
	client.Start()
	waitListed(t, "client1 server1", client)
	client.Stop()
	waitCatalog(t, server, "server1")
}

// A signal makes an agent leave or not as configured, and only rejoin_after_leave
// undoes a leave.
func TestLeavingOnSignals(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	for i, c := range []struct {
		config          harness.Config
		signal          os.Signal
		leaves, returns bool
	}{
		{signal: syscall.SIGTERM, leaves: true},
		{signal: syscall.SIGINT, leaves: true, returns: true, config: harness.Config{"rejoin_after_leave": true}},
		{signal: syscall.SIGTERM, returns: true, config: harness.Config{"leave_on_terminate": false}},
		{signal: syscall.SIGINT, returns: true, config: harness.Config{"skip_leave_on_interrupt": true}},
	} {
		client := harness.New(t, fmt.Sprint("client", i), c.config).Start()
		client.MustRun("join", server.LANAddr())
		server.WaitHealthy(client.Name())
		client.Signal(c.signal)
		client.WaitExit()
		if c.leaves {
			waitText(t, "history", "joined left", func() ([]string, error) { return []string{eventsOf(t, server, nodeIDOf(t, client))}, nil })
		}
		client.Start()
		if c.returns {
			waitOwner(t, client, server, client)
		} else {
			waitListed(t, client.Name(), client)
		}
		if events := eventsOf(t, server, nodeIDOf(t, client)); strings.Contains(events, "left") != c.leaves {
			t.Errorf("%v with %v: the history is %q", c.signal, c.config, events)
		}
	}

	stranded := harness.New(t, "stranded", joining(server.LANAddr())).Start()
	server.WaitHealthy("stranded")
	server.Pause()
	took := stopwatch(t, "leave with no server in reach")
	if code := stranded.Stop(); code != 0 {
		t.Errorf("it exited with %d", code)
	}
	took()
}
